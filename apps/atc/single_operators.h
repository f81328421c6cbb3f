/* atc --singleop. */
#pragma once

#include "base/status.h"

/* Writes a model in the folder for each entry of the list, once it has found them all sound. */
hc_status atc_convert_operators(const char *list_path, const char *folder);
