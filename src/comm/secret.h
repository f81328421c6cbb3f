/* Secrets, and the keyed hashes that prove them. libsodium does the work, and nothing here
 * fails. */
#pragma once

#include "base/status.h"

typedef struct hc_digest {
    uint8_t bytes[32];
} hc_digest;

/* crypto_auth of the data. The result may serve as another key. */
hc_digest hc_digest_of(const hc_digest *key, const void *data, size_t size);
/* Whether `proof` is that digest. The time taken does not tell how near it came. */
bool hc_digest_proves(const hc_digest *proof, const hc_digest *key, const void *data, size_t size);
/* The start of that digest, as a number. */
uint64_t hc_digest_number(const hc_digest *key, const void *data, size_t size);
hc_digest hc_digest_random(void);
