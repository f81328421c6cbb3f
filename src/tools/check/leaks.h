/* What the program made and never released. */
#pragma once

#include "base/handle.h"

void hc_leaks_handle_changed(size_t index, hc_handle_kind kind);
/* Needs the checker's lock. */
void hc_leaks_report(void);
