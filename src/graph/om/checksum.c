#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

#include "graph/om/header.h"

/* A mapped file is dropped from memory as it is read, so checking one adds nothing to the peak. */
enum { PIECE = 4 << 20 };

uint64_t hc_om_checksum(const hc_bytes *file) {
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    XXH3_64bits_update(&state, file->data, offsetof(hc_om_header, checksum));
    for (size_t at = sizeof(hc_om_header); at < file->size; at += PIECE) {
        size_t size = HC_MIN(PIECE, file->size - at);
        XXH3_64bits_update(&state, file->data + at, size);
        hc_bytes_evict(file, file->data + at, size);
    }
    return XXH3_64bits_digest(&state);
}
