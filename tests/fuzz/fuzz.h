/* Fuzz targets. Each takes any bytes, and must neither crash, leak nor hang. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"

typedef struct fuzz_input {
    const uint8_t *data;
    size_t size;
} fuzz_input;

/* An input that a mutator changes in place. */
typedef struct fuzz_draft {
    uint8_t *data;
    size_t size, room;
} fuzz_draft;

typedef struct fuzz_target {
    const char *name;
    void (*run)(fuzz_input input);
    void (*mutate)(fuzz_draft *draft);
} fuzz_target;

extern const fuzz_target fuzz_onnx, fuzz_om, fuzz_aipp, fuzz_pictures, fuzz_atc, fuzz_rank_table,
    fuzz_handshake, fuzz_profiler, fuzz_dump, fuzz_precision, fuzz_singleop;

#define FUZZ_ASSERT(condition)                                                                     \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stdout, "%s:%d: not so: %s. The last message: %s\n", __FILE__,         \
                            __LINE__, #condition, hc_message()),                                   \
                    fflush(stdout), abort()))

/* Whether a step succeeded. If it did not, it must have said why. */
static inline bool fuzz_ok(hc_status status) {
    FUZZ_ASSERT(status == HC_OK || *hc_message());
    if (status == HC_OK) hc_message_set("%s", "");
    return status == HC_OK;
}

/* Takes up to `size` bytes off the front. */
static inline fuzz_input fuzz_take(fuzz_input *input, size_t size) {
    fuzz_input front = {input->data, HC_MIN(size, input->size)};
    *input = (fuzz_input){input->data + front.size, input->size - front.size};
    return front;
}

static inline unsigned fuzz_take_byte(fuzz_input *input) {
    fuzz_input front = fuzz_take(input, 1);
    return front.size ? *front.data : 0;
}

/* Takes all up to a zero byte, and that byte too. */
static inline fuzz_input fuzz_take_text(fuzz_input *input) {
    fuzz_input text = fuzz_take(input, strnlen((const char *)input->data, input->size));
    fuzz_take(input, 1);
    return text;
}
