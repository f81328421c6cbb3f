/* Dropout's mask: a bit for each element in row-major order, the lowest bit of a byte first. An
 * element is kept if its bit is 1. */
#include <string.h>

#include "ops/flat.h"
#include "ops/random/key.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied to and from bytes");

static hc_status infer_bits(hc_kernel *k) {
    double *ratio = k->state;
    *ratio = hc_attr_real(k->attrs, "ratio", 0.5);
    HC_CHECK(*ratio >= 0 && *ratio <= 1, "the probability is %g, and must be from 0 to 1", *ratio);

    int64_t bytes = hc_attr_int(k->attrs, "bytes", 0);
    HC_TRY(hc_shape_check(1, &bytes));
    k->out[0] = hc_dense(ACL_UINT8, 1, &bytes);
    return hc_check_key(k, 0);
}

static hc_status plan_bits(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->out[0], ACL_UINT8);
    return HC_OK;
}

typedef struct bits_job {
    hc_random_key key;
    uint32_t least_kept;
    uint8_t *bytes;
} bits_job;

static void draw_bytes(void *context, hc_flat_part part) {
    const bits_job *j = context;
    const hc_random_loops *loops = &hc_simd_get()->random;
    uint32_t words[8 * HC_CHUNK], bits[HC_CHUNK / 4];
    int64_t groups = hc_divide_up(part.count, 4);

    loops->generate(words, j->key, 8 * (uint64_t)part.start, 32 * groups);
    loops->compare(bits, words, groups, j->least_kept);
    memcpy(j->bytes + part.start, bits, (size_t)part.count);
}

static hc_status run_bits(const hc_args *args) {
    const double *ratio = args->kernel->state;
    hc_tensor out = hc_output(args, 0);
    if (*ratio == 1) {
        memset(out.data, 0, hc_dense_bytes(&out));
        return HC_OK;
    }

    bits_job j = {
        .key = hc_read_key(args, 0), .least_kept = (uint32_t)(*ratio * 0x1p32), .bytes = out.data};
    hc_flat_parallel(out.dims[0], HC_I64, 32, draw_bytes, &j);
    return HC_OK;
}

static hc_status infer_unpack(hc_kernel *k) {
    int64_t count = hc_attr_int(k->attrs, "count", 0), bytes = hc_elements(&k->in[0]);
    HC_TRY(hc_shape_check(1, &count));
    HC_CHECK(hc_divide_up(count, 8) <= bytes, "the mask has %lld bytes, too few for %lld elements",
             (long long)bytes, (long long)count);
    k->out[0] = hc_dense(ACL_BOOL, 1, &count);
    return HC_OK;
}

static hc_status plan_unpack(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], ACL_UINT8);
    hc_kernel_stage_dense(k, &k->out[0], ACL_BOOL);
    return HC_OK;
}

/* Byte i of the result is bit i. */
static uint64_t spread_bits(uint8_t bits) {
    const uint64_t each_byte = 0x0101010101010101, own_bit = 0x8040201008040201;
    uint64_t isolated = bits * each_byte & own_bit;
    return (isolated + 0x7F * each_byte) >> 7 & each_byte;
}

static void unpack_part(void *context, hc_flat_part part) {
    const hc_args *args = context;
    const uint8_t *bytes = hc_operand_data(args, 0);
    uint8_t *flags = hc_operand_data(args, 1);

    uint64_t spread[HC_CHUNK / 8];
    for (int64_t i = 0; 8 * i < part.count; i++) spread[i] = spread_bits(bytes[part.start / 8 + i]);
    memcpy(flags + part.start, spread, (size_t)part.count);
}

static hc_status run_unpack(const hc_args *args) {
    hc_flat_parallel(args->kernel->out[0].dims[0], HC_I64, 1, unpack_part, (void *)args);
    return HC_OK;
}

const hc_op hc_op_DropoutBits = {
    .name = "DropoutBits",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_TYPE(ACL_INT64),
    .attributes = "bytes:i ratio:f",
    .is_random = true,
    .state_size = sizeof(double),
    .infer = infer_bits,
    .plan = plan_bits,
    .run = run_bits,
};

const hc_op hc_op_UnpackBits = {
    .name = "UnpackBits",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_TYPE(ACL_UINT8),
    .attributes = "count:i",
    .infer = infer_unpack,
    .plan = plan_unpack,
    .run = run_unpack,
};
