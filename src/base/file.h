/* Reading a file by mapping it, and writing one so that it appears whole or not at all. */
#pragma once

#include "base/object.h"
#include "base/status.h"

/* Read-only bytes with a counted lifetime. */
typedef struct hc_bytes {
    hc_object object;
    const uint8_t *data;
    size_t size;
    bool mapped;
} hc_bytes;

/* Fails with ACL_ERROR_INVALID_FILE. */
hc_status hc_bytes_map(const char *path, hc_bytes **bytes);
/* Refers to memory that the caller keeps alive. */
hc_status hc_bytes_borrow(const void *data, size_t size, hc_bytes **bytes);
/* Drops a part of a mapped file from resident memory. It can still be read. */
void hc_bytes_evict(const hc_bytes *bytes, const void *start, size_t size);

/* The one way to write a file. It appears whole, with the permissions of the one that it replaces.
 * A link at `path` is replaced, and its target is left alone. Blocks until the disk has the data.
 * Fails with ACL_ERROR_WRITE_FILE, and then leaves whatever was at `path`. */
hc_status hc_file_replace(const char *path, const void *data, size_t size);
/* Makes a folder and those above it, or sets errno. */
bool hc_make_folders(const char *path);
