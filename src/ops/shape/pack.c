/* ONNX's Pack and Unpack, between small codes and the words that hold them along an axis. A group
 * of codes is the digits of one number, the least first. Those numbers follow one another from the
 * low end of each word, and each row starts a new word. */
#include "ops/shape/pack.h"

#include <limits.h>
#include <string.h>

#include "ops/define.h"

typedef struct state {
    hc_code_groups groups;
    int axis;
    hc_dtype word_dtype;
    int64_t rows, codes, row_bytes;
} state;

hc_status hc_code_groups_read(hc_attrs attrs, hc_code_groups *groups) {
    int64_t bits = hc_attr_int(attrs, "bits", 0);
    bool has_radix = hc_attr_find(attrs, "radix") || hc_attr_find(attrs, "group_size");
    HC_CHECK(has_radix ? !hc_attr_find(attrs, "bits") : bits >= 1 && bits <= CHAR_BIT,
             "it needs either bits, from 1 to 8, or radix and group_size");

    *groups = (hc_code_groups){.radix = has_radix ? hc_attr_int(attrs, "radix", 0) : 1 << bits,
                               .size = has_radix ? hc_attr_int(attrs, "group_size", 0) : 1};
    HC_CHECK(groups->radix >= 2 && groups->radix <= UINT8_MAX + 1 && groups->size >= 1,
             "radix must be from 2 to 256, and group_size positive");

    int64_t numbers = 1;
    for (int64_t i = 0; i < groups->size; i++)
        HC_CHECK(!__builtin_mul_overflow(numbers, groups->radix, &numbers),
                 "a group does not fit in 63 bits");
    groups->bits = 64 - __builtin_clzll((uint64_t)numbers - 1);
    return HC_OK;
}

/* Gives the shape of the words. */
static hc_status measure(hc_kernel *k, const hc_tensor *codes, hc_tensor *words) {
    state *s = k->state;
    HC_TRY(hc_code_groups_read(k->attrs, &s->groups));
    HC_TRY(hc_shape_check((size_t)codes->rank, codes->dims));
    s->codes = codes->dims[s->axis];
    s->rows = hc_extent(codes, 0, s->axis) * hc_extent(codes, s->axis + 1, codes->rank);

    int64_t bits = hc_divide_up(s->codes, s->groups.size) * s->groups.bits;
    hc_tensor shape = *codes;
    shape.dims[s->axis] = hc_divide_up(bits, hc_traits(s->word_dtype)->bits);
    s->row_bytes = shape.dims[s->axis] * (int64_t)hc_dtype_size(s->word_dtype);
    *words = hc_dense_like(&shape, s->word_dtype);
    return HC_OK;
}

static hc_status infer_pack(hc_kernel *k) {
    state *s = k->state;
    int64_t dtype = hc_attr_int(k->attrs, "output_type", ACL_UINT8);
    HC_CHECK(dtype == ACL_UINT8 || dtype == ACL_UINT32, "the words must be uint8 or uint32");
    s->word_dtype = (hc_dtype)dtype;
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), k->in[0].rank, &s->axis));
    return measure(k, &k->in[0], &k->out[0]);
}

static hc_status infer_unpack(hc_kernel *k) {
    state *s = k->state;
    hc_int_list count;
    HC_TRY(hc_kernel_ints(k, "count", 1, &count));
    HC_CHECK(count.count == 1, "the count must be one number");
    HC_TRY(hc_axis_resolve(hc_attr_int(k->attrs, "axis", -1), k->in[0].rank, &s->axis));
    s->word_dtype = k->in[0].dtype;

    hc_tensor codes = k->in[0], words;
    codes.dims[s->axis] = count.values[0];
    HC_TRY(measure(k, &codes, &words));
    HC_CHECK(hc_same_shape(&words, &k->in[0]), "%lld codes take words of %s, and there are %s",
             (long long)s->codes, HC_SHAPE(&words), HC_SHAPE(&k->in[0]));
    k->out[0] = hc_dense_like(&codes, ACL_UINT8);
    return HC_OK;
}

/* A row of words is then a row of bytes, since the low byte comes first. */
static hc_status plan(hc_kernel *k) {
    hc_order order = hc_order_with_last(k->in[0].rank, 1U << ((const state *)k->state)->axis);
    hc_kernel_stage(k, &k->in[0], k->in[0].dtype, order);
    hc_kernel_stage(k, &k->out[0], k->out[0].dtype, order);
    return HC_OK;
}

static void pack_row(const state *s, uint8_t *bytes, const uint8_t *codes) {
    memset(bytes, 0, (size_t)s->row_bytes);
    for (int64_t first = 0, bit = 0; first < s->codes; first += s->groups.size) {
        uint64_t number = 0;
        for (int64_t i = HC_MIN(first + s->groups.size, s->codes); i-- > first;)
            number = number * (uint64_t)s->groups.radix + codes[i];
        for (int i = 0; i < s->groups.bits; i++, bit++)
            bytes[bit / CHAR_BIT] |= (uint8_t)((number >> i & 1) << bit % CHAR_BIT);
    }
}

static void unpack_row(const state *s, uint8_t *codes, const uint8_t *bytes) {
    for (int64_t first = 0, bit = 0; first < s->codes; first += s->groups.size) {
        uint64_t number = 0;
        for (int i = 0; i < s->groups.bits; i++, bit++)
            number |= (uint64_t)(bytes[bit / CHAR_BIT] >> bit % CHAR_BIT & 1) << i;
        for (int64_t i = first; i < HC_MIN(first + s->groups.size, s->codes); i++) {
            codes[i] = (uint8_t)(number % (uint64_t)s->groups.radix);
            number /= (uint64_t)s->groups.radix;
        }
    }
}

static void convert_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const uint8_t *x = hc_input(args, 0).data;
    uint8_t *y = hc_output(args, 0).data;
    for (int64_t row = begin; row < end; row++) {
        if (args->kernel->op == &hc_op_Pack)
            pack_row(s, y + row * s->row_bytes, x + row * s->codes);
        else
            unpack_row(s, y + row * s->codes, x + row * s->row_bytes);
    }
}

static hc_status run(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(s->rows, s->row_bytes * CHAR_BIT, convert_rows, (void *)args);
    return HC_OK;
}

#define GROUP_ATTRIBUTES "axis:i bits:i radix:i group_size:i"

const hc_op hc_op_Pack = {
    .name = "Pack",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_TYPE(ACL_UINT8),
    .attributes = GROUP_ATTRIBUTES " output_type:i",
    .state_size = sizeof(state),
    .infer = infer_pack,
    .plan = plan,
    .run = run,
};

const hc_op hc_op_Unpack = {
    .name = "Unpack",
    .min_inputs = 2,
    .max_inputs = 2,
    .dtypes = HC_TYPE(ACL_UINT8) | HC_TYPE(ACL_UINT32),
    .attributes = GROUP_ATTRIBUTES,
    .shape_inputs = HC_INPUT(1),
    .state_size = sizeof(state),
    .infer = infer_unpack,
    .plan = plan,
    .run = run,
};
