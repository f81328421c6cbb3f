/* What record.c notes as operations are emitted, and finish.c turns into a program. All of it lives
 * in the sink's arena. */
#pragma once

#include "ops/eager/sink.h"

/* One of the caller's inputs, or what one output of a step holds. */
typedef struct hc_eager_buffer {
    hc_operand place;      /* of its first element. A temporary's offset is decided last. */
    hc_eager_step *writer; /* NULL for an input */
    int output;            /* of the writer */

    int readers; /* operands of live steps, and results */
    size_t last_step;
    struct hc_lifetime *lifetime; /* of a temporary. Those that overwrite one another share it. */
} hc_eager_buffer;

typedef struct hc_eager_value {
    hc_tensor tensor;        /* what composites see. It has data only if it is a constant. */
    hc_dtype stored;         /* which differs if it was widened */
    hc_eager_buffer *buffer; /* NULL for a constant */
    int64_t offset;          /* in bytes, from the buffer's first element */
    hc_trim trim;
} hc_eager_value;

struct hc_eager_step {
    TAILQ_ENTRY(hc_eager_step) link;
    hc_kernel *kernel; /* inferred, and not planned. NULL once the program has taken it. */
    const hc_eager_value **inputs;
    hc_eager_buffer *outputs;
    bool is_live;
    size_t position;
    struct hc_lifetime *scratch;
};

struct hc_eager_result {
    STAILQ_ENTRY(hc_eager_result) link;
    const hc_eager_value *value; /* NULL once a step writes it in place */
    const hc_binding *output;
    bool is_misaligned;
};

static inline const hc_eager_value *hc_eager_value_of(hc_value value) {
    return (const hc_eager_value *)value;
}

/* A trimmed value with its padding, which steps may read. */
hc_value hc_eager_untrimmed(hc_emitter *e, hc_value value);
/* The first element of a binding's view. */
hc_operand hc_eager_place_of(const hc_eager_sink *sink, const hc_binding *binding);
/* Adds a live step that copies a value into a new dense temporary of this type. */
hc_status hc_eager_add_copy(hc_eager_sink *sink, const hc_eager_value *from, hc_dtype dtype,
                            hc_eager_value **copy);
