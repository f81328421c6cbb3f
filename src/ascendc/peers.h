/* Signals between the cores of one launch. */
#pragma once

#include "ascendc/core.h"

/* As the launch ends. */
void hc_peers_free(hc_grid *grid);
