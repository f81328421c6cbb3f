/* The contents of a file, in memory. They are read and not mapped, since a mapping shows what is
 * written to the file later, and raises SIGBUS once the file is cut short. */
#pragma once

#include "base/object.h"
#include "base/status.h"

/* Read-only bytes with a counted lifetime. */
typedef struct hc_bytes {
    hc_object object;
    const uint8_t *data;
    size_t size;
    uint32_t *claims; /* a count for each piece of a file, or NULL for borrowed memory */
    size_t kept_from; /* no piece that reaches past this offset leaves memory */
} hc_bytes;

/* Reads a whole file into pages of its own. Fails with HC_CANNOT_READ, as it does if the
 * file changes meanwhile. */
hc_status hc_bytes_map(const char *path, hc_bytes **bytes);
/* Refers to memory that the caller keeps alive. */
hc_status hc_bytes_borrow(const void *data, size_t size, hc_bytes **bytes);

/* A file that is being copied elsewhere can leave memory as it goes. First claim every range that
 * is still to be read, and then consume each. A piece is gone, and must not be touched, once its
 * last claim is consumed. These do nothing to borrowed memory, or for a range that lies elsewhere.
 * The caller does any locking. */
void hc_bytes_claim(const hc_bytes *bytes, const void *start, size_t size);
/* Copies a claimed range to `target`, unless that is NULL, and ends the claim. */
void hc_bytes_consume(const hc_bytes *bytes, const void *start, size_t size, void *target);
