/* Writing a file so that it appears whole or not at all. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

/* The one way to write a file. It appears whole, with the permissions of the one that it replaces.
 * A link at `path` is replaced, and its target is left alone. Blocks until the disk has the data.
 * Fails with HC_CANNOT_WRITE, and then leaves whatever was at `path`. */
hc_status hc_file_replace(const char *path, const void *data, size_t size);
/* Makes a folder and those above it, or sets errno. */
bool hc_make_folders(const char *path);
