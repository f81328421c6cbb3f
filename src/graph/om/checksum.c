#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

#include "graph/om/header.h"

uint64_t hc_om_checksum(const hc_bytes *file) {
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    XXH3_64bits_update(&state, file->data, offsetof(hc_om_header, checksum));
    XXH3_64bits_update(&state, file->data + sizeof(hc_om_header),
                       file->size - sizeof(hc_om_header));
    return XXH3_64bits_digest(&state);
}
