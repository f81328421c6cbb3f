#include "comm/secret.h"

#include <assert.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>

static_assert(sizeof(hc_digest) == crypto_auth_BYTES, "a digest is an authenticator");
static_assert(sizeof(hc_digest) == crypto_auth_KEYBYTES, "a digest is a key");

static void initialize(void) {
    int result = sodium_init(); /* it fails only if its own mutex does */
    assert(result >= 0);
    (void)result;
}

static void initialize_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
}

hc_digest hc_digest_of(const hc_digest *key, const void *data, size_t size) {
    hc_digest digest;
    initialize_once();
    crypto_auth(digest.bytes, data, size, key->bytes);
    return digest;
}

bool hc_digest_proves(const hc_digest *proof, const hc_digest *key, const void *data, size_t size) {
    initialize_once();
    return crypto_auth_verify(proof->bytes, data, size, key->bytes) == 0;
}

uint64_t hc_digest_number(const hc_digest *key, const void *data, size_t size) {
    hc_digest digest = hc_digest_of(key, data, size);
    uint64_t number;
    memcpy(&number, digest.bytes, sizeof number);
    return number;
}

hc_digest hc_digest_random(void) {
    hc_digest digest;
    initialize_once();
    randombytes_buf(digest.bytes, sizeof digest.bytes);
    return digest;
}
