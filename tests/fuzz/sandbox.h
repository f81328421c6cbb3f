/* The world that a target sees: one scratch folder, and no network. */
#pragma once

#include "base/file.h"
#include "fuzz.h"

void sandbox_open(void);
/* Gives the file's path, which lasts until another is written. */
const char *sandbox_write(const char *name, fuzz_input contents);

/* Each connection that is made or accepted from now on hears the next part of the script, and then
 * the end. A part is a length of two bytes, then that many. Closes those of the last script. */
void sandbox_play(fuzz_input script);

hc_status __real_hc_bytes_map(const char *path, hc_bytes **bytes);
