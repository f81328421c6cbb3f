/* The files that flags for tuning an NPU name. They change nothing here, but a script that lacks
 * one, or has a broken one, would fail on a real toolkit. */
#pragma once

#include "base/status.h"

/* Succeeds for a flag that names no file. A failure's message names the flag and the file. */
hc_status atc_check_side_file(const char *flag, const char *path);
