/* The adapter over oneDNN, which does float32 products and convolutions. */
#pragma once

#include "ops/simd/simd.h"
#include "ops/window.h"

typedef enum hc_dnn_kind { HC_DNN_PRODUCT, HC_DNN_CONVOLUTION, HC_DNN_TRANSPOSED } hc_dnn_kind;

/* destination = activation(scale * (source * weights + bias) + carry * destination).
 * It is a cache key, so it has no padding and starts out zeroed. Tensors have no data. */
typedef struct hc_dnn_problem {
    hc_dnn_kind kind;
    hc_activation activation;
    int32_t has_bias;
    int32_t packs_weights; /* oneDNN chooses their layout, and hc_dnn_pack produces it */
    float scale, carry;
    float activation_alpha, activation_beta;
    int64_t threads; /* its scratch memory is sized for them */
    hc_tensor source, weights, destination;
    hc_window window;
} hc_dnn_problem;

typedef struct hc_dnn {
    hc_object object;
    size_t packed_size, scratch_size;
    uint64_t packed_form; /* a hash of how the weights are read and laid out */
    bool is_reference;    /* correct, but hundreds of times slower than the rest */
} hc_dnn;

/* That of the library that is loaded. */
const char *hc_dnn_version(void);

/* A reference to the primitive, from a bounded cache. */
hc_status hc_dnn_get(const hc_dnn_problem *problem, hc_dnn **dnn);
hc_status hc_dnn_pack(const hc_dnn *dnn, const void *weights, void *packed);
hc_status hc_dnn_run(const hc_dnn *dnn, const void *source, const void *weights, const void *bias,
                     void *destination, void *scratch);
