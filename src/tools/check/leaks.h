/* What the program made and never released. */
#pragma once

#include "base/handle.h"

void hc_leaks_note_handle(size_t slot, hc_handle_kind kind);
/* Needs the checker's lock. */
void hc_leaks_report(void);
