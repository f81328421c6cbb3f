/* A product with weights that stay quantised by blocks. simd/blocked.h describes their form.
 *
 *   InterleaveLevels(levels, scales, zero points)   makes that form
 *   BlockedMatMul(x, interleaved, bias)             multiplies by it
 *
 * The attributes are those of ONNX Runtime's MatMulNBits, where the weights are [K, N]. So are the
 * first kernel's inputs, which have a row for each column of the weights. Levels of uint8 share
 * bytes, and so do zero points of uint8. Low-bit levels are [N, K], and default to a zero point of
 * 0. At accuracy_level 4, x is rounded to int8, which is quicker. */
#include "ops/simd/blocked.h"

#include <limits.h>
#include <string.h>

#include "base/half.h"
#include "ops/define.h"
#include "ops/low_bit.h"

typedef struct state {
    hc_blocked_form form;
    int64_t depth, columns;
    bool rounds_rows;
    size_t padded_rows, bytes, spans; /* in the workspace */
} state;

static hc_status read_form(const hc_kernel *k, state *s) {
    enum { SMALLEST_BLOCK = 16 };
    int64_t bits = hc_attr_int(k->attrs, "bits", 4), size = hc_attr_int(k->attrs, "block_size", 0);
    s->depth = hc_attr_int(k->attrs, "K", -1);
    s->columns = hc_attr_int(k->attrs, "N", -1);
    HC_REQUIRE(bits == 2 || bits == 4 || bits == 8, HC_UNSUPPORTED,
               "weights of %lld bits are not supported; they must have 2, 4 or 8", (long long)bits);
    HC_CHECK(size >= SMALLEST_BLOCK && size <= INT32_MAX && (size & (size - 1)) == 0,
             "block_size is %lld, and must be a power of two from 16 up", (long long)size);
    HC_CHECK(s->depth > 0 && s->columns > 0, "K and N must be given, and be positive");
    HC_TRY(hc_shape_check(2, (int64_t[]){s->depth, s->columns}));

    s->form = (hc_blocked_form){
        .bits = (int)bits, .block_size = size, .blocks = hc_divide_up(s->depth, size)};
    return hc_shape_check(3, (int64_t[]){s->columns, s->form.blocks, size});
}

static int64_t panel_count(const state *s) {
    return hc_divide_up(s->columns, HC_PANEL_COLUMNS);
}

static int64_t panel_words(const state *s) {
    return s->form.blocks * hc_block_lines(&s->form) * HC_PANEL_COLUMNS;
}

static int64_t padded_depth(const state *s) {
    return s->form.blocks * s->form.block_size;
}

static hc_tensor interleaved_shape(const state *s) {
    const int64_t dims[] = {panel_count(s), s->form.blocks, hc_block_lines(&s->form),
                            HC_PANEL_COLUMNS};
    return hc_dense(ACL_UINT32, HC_COUNT(dims), dims);
}

/* ---- Interleaving ---- */

enum { LEVELS, SCALES, ZERO_POINTS };

/* How many elements a column of the weights takes in an input. */
static int64_t row_length(const hc_kernel *k, int input) {
    const state *s = k->state;
    bool shares_bytes = k->in[input].dtype == ACL_UINT8;
    if (input == LEVELS) return shares_bytes ? padded_depth(s) * s->form.bits / CHAR_BIT : s->depth;
    return shares_bytes ? hc_divide_up(s->form.blocks * s->form.bits, CHAR_BIT) : s->form.blocks;
}

static hc_status infer_interleaving(hc_kernel *k) {
    static const char *const roles[] = {"the weights", "the scales", "the zero points"};
    state *s = k->state;
    hc_dtype dtype = k->in[LEVELS].dtype;
    HC_TRY(read_form(k, s));
    HC_TRY(hc_check_dtype(&k->in[SCALES], roles[SCALES], HC_NARROW_FLOATS));
    HC_TRY(
        hc_check_dtype(&k->in[ZERO_POINTS], roles[ZERO_POINTS], HC_NARROW_FLOATS | HC_TYPE(dtype)));
    HC_CHECK(dtype == ACL_UINT8 || hc_traits(dtype)->bits == s->form.bits,
             "%s does not have %d bits", hc_dtype_name(dtype), s->form.bits);

    for (int i = LEVELS; i <= ZERO_POINTS; i++) {
        HC_CHECK(!hc_present(&k->in[i]) || hc_elements(&k->in[i]) == s->columns * row_length(k, i),
                 "%s are %s, and must have %lld elements for each of %lld columns", roles[i],
                 HC_SHAPE(&k->in[i]), (long long)row_length(k, i), (long long)s->columns);
    }

    bool is_centred = dtype == ACL_UINT8 || !hc_traits(dtype)->is_unsigned;
    s->form.has_zero_points = hc_present(&k->in[ZERO_POINTS]) || !is_centred;
    k->out[0] = interleaved_shape(s);
    return HC_OK;
}

static hc_status plan_interleaving(hc_kernel *k) {
    hc_tensor *zero_points = &k->in[ZERO_POINTS];
    hc_kernel_stage_dense(k, &k->in[LEVELS], k->in[LEVELS].dtype);
    hc_kernel_stage_dense(k, &k->in[SCALES], ACL_FLOAT);
    hc_kernel_stage_dense(k, zero_points, zero_points->dtype == ACL_UINT8 ? ACL_UINT8 : ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->out[0], ACL_UINT32);
    return HC_OK;
}

/* Added to a signed level and its zero point, this makes the level unsigned. */
static int sign_shift(const hc_kernel *k) {
    const state *s = k->state;
    return hc_traits(k->in[LEVELS].dtype)->is_unsigned ? 0 : 1 << (s->form.bits - 1);
}

static float zero_point_at(const hc_args *args, int64_t column, int64_t block) {
    const hc_kernel *k = args->kernel;
    const int bits = ((const state *)k->state)->form.bits;
    const void *data = hc_operand_data(args, ZERO_POINTS);
    if (!data) return 0;

    int64_t row = column * row_length(k, ZERO_POINTS), bit = block * bits;
    if (k->in[ZERO_POINTS].dtype == ACL_FLOAT)
        return ((const float *)data)[row + block] + (float)sign_shift(k);
    return (float)(((const uint8_t *)data)[row + bit / CHAR_BIT] >> bit % CHAR_BIT &
                   ((1 << bits) - 1));
}

/* The word of a column whose levels start at this depth. */
static uint32_t make_word(const hc_kernel *k, const uint8_t *row, int64_t depth) {
    const state *s = k->state;
    const int bits = s->form.bits, count = HC_WORD_BITS / bits;
    uint8_t levels[HC_WORD_BITS / 2] = {0};
    if (k->in[LEVELS].dtype == ACL_UINT8) {
        hc_unpack_codes(levels, row + depth * bits / CHAR_BIT, bits, count);
    } else {
        for (int i = 0; i < count && depth + i < s->depth; i++)
            levels[i] = (uint8_t)((row[depth + i] + sign_shift(k)) & ((1 << bits) - 1));
    }

    uint32_t word = 0;
    for (int i = 0; i < count; i++)
        word |= (uint32_t)levels[i] << (i % HC_QUAD * CHAR_BIT + i / HC_QUAD * bits);
    return word;
}

static void interleave_column(const hc_args *args, int64_t column, uint32_t *to) {
    const hc_kernel *k = args->kernel;
    const hc_blocked_form *form = &((const state *)k->state)->form;
    const uint8_t *levels = hc_operand_data(args, LEVELS);
    const float *scales = hc_operand_data(args, SCALES);
    const uint8_t *row = levels + column * row_length(k, LEVELS);

    int64_t line = 0;
    for (int64_t block = 0; block < form->blocks; block++) {
        to[line++ * HC_PANEL_COLUMNS] = hc_float_bits(scales[column * form->blocks + block]);
        if (form->has_zero_points)
            to[line++ * HC_PANEL_COLUMNS] = hc_float_bits(zero_point_at(args, column, block));
        for (int64_t at = 0; at < form->block_size; at += HC_WORD_BITS / form->bits)
            to[line++ * HC_PANEL_COLUMNS] = make_word(k, row, block * form->block_size + at);
    }
}

static void interleave_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    for (int64_t p = begin; p < end; p++) {
        uint32_t *panel = (uint32_t *)hc_output(args, 0).data + p * panel_words(s);
        memset(panel, 0, (size_t)panel_words(s) * sizeof *panel);
        for (int64_t c = 0; c < HC_PANEL_COLUMNS && p * HC_PANEL_COLUMNS + c < s->columns; c++)
            interleave_column(args, p * HC_PANEL_COLUMNS + c, panel + c);
    }
}

static hc_status run_interleaving(const hc_args *args) {
    const state *s = args->kernel->state;
    hc_parallel_for(panel_count(s), padded_depth(s) * HC_PANEL_COLUMNS, interleave_panels,
                    (void *)args);
    return HC_OK;
}

/* ---- Multiplying ---- */

enum { SOURCE, WEIGHTS, BIAS };

/* So many rows stay in the cache while the panels go by. */
enum { STRIP_ROWS = 64 };

static int64_t row_count(const hc_kernel *k) {
    return hc_extent(&k->in[SOURCE], 0, k->in[SOURCE].rank - 1);
}

static hc_status infer_product(hc_kernel *k) {
    enum { LINE_AXIS = 2, INT8_ACCURACY = 4 };
    state *s = k->state;
    const hc_tensor *x = &k->in[SOURCE], *w = &k->in[WEIGHTS], *bias = &k->in[BIAS];
    HC_TRY(read_form(k, s));
    HC_CHECK(x->rank > 0 && x->dims[x->rank - 1] == s->depth, "cannot multiply %s by [%lld, %lld]",
             HC_SHAPE(x), (long long)s->depth, (long long)s->columns);
    HC_TRY(hc_check_dtype(bias, "the bias", HC_NARROW_FLOATS));
    HC_CHECK(!hc_present(bias) || hc_elements(bias) == s->columns,
             "the bias is %s, and there are %lld columns", HC_SHAPE(bias), (long long)s->columns);

    s->form.has_zero_points = w->rank > LINE_AXIS && w->dims[LINE_AXIS] > hc_block_lines(&s->form);
    hc_tensor expected = interleaved_shape(s);
    HC_CHECK(w->dtype == expected.dtype && hc_same_shape(w, &expected),
             "the weights are not those that InterleaveLevels makes");
    s->rounds_rows =
        hc_attr_int(k->attrs, "accuracy_level", 0) == INT8_ACCURACY && s->form.bits < 8;

    hc_tensor shape = *x;
    shape.dims[shape.rank - 1] = s->columns;
    HC_TRY(hc_shape_check((size_t)shape.rank, shape.dims));
    k->out[0] = hc_dense_like(&shape, x->dtype);
    return hc_shape_check(2, (int64_t[]){row_count(k), padded_depth(s)});
}

static hc_status plan_product(hc_kernel *k) {
    state *s = k->state;
    hc_kernel_stage_dense(k, &k->in[SOURCE], ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->in[WEIGHTS], ACL_UINT32);
    hc_kernel_stage_dense(k, &k->in[BIAS], ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->out[0], ACL_FLOAT);

    size_t elements = (size_t)(row_count(k) * padded_depth(s));
    if (padded_depth(s) > s->depth) s->padded_rows = hc_kernel_scratch(k, elements * sizeof(float));
    if (s->rounds_rows) {
        s->bytes = hc_kernel_scratch(k, elements);
        s->spans =
            hc_kernel_scratch(k, elements / (size_t)hc_span_size(&s->form) * sizeof(hc_byte_span));
    }
    return HC_OK;
}

/* The rest of these give where a row starts, in each form. */
static float *floats_at(const hc_args *args, int64_t row) {
    const state *s = args->kernel->state;
    bool is_padded = padded_depth(s) > s->depth;
    float *rows = is_padded ? hc_scratch(args, s->padded_rows) : hc_operand_data(args, SOURCE);
    return rows + row * padded_depth(s);
}

static int8_t *bytes_at(const hc_args *args, int64_t row) {
    const state *s = args->kernel->state;
    return (int8_t *)hc_scratch(args, s->bytes) + row * padded_depth(s);
}

static hc_byte_span *spans_at(const hc_args *args, int64_t row) {
    const state *s = args->kernel->state;
    int64_t count = padded_depth(s) / hc_span_size(&s->form);
    return (hc_byte_span *)hc_scratch(args, s->spans) + row * count;
}

static void prepare_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const float *source = hc_operand_data(args, SOURCE);
    size_t padding = (size_t)(padded_depth(s) - s->depth);

    for (int64_t row = begin; row < end; row++) {
        float *floats = floats_at(args, row);
        if (padding) {
            memcpy(floats, source + row * s->depth, (size_t)s->depth * sizeof(float));
            memset(floats + s->depth, 0, padding * sizeof(float));
        }
        if (s->rounds_rows)
            hc_simd_get()->blocked->round_to_bytes(bytes_at(args, row), spans_at(args, row), floats,
                                                   &s->form);
    }
}

static void multiply_strips(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const state *s = args->kernel->state;
    const hc_blocked_kernels *kernels = hc_simd_get()->blocked;
    const uint32_t *weights = hc_operand_data(args, WEIGHTS);
    const float *bias = hc_operand_data(args, BIAS);
    float *result = hc_operand_data(args, args->kernel->input_count);

    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % panel_count(s), column = panel * HC_PANEL_COLUMNS;
        int64_t row = item / panel_count(s) * STRIP_ROWS;
        hc_blocked_strip strip = {.form = s->form,
                                  .panel = weights + panel * panel_words(s),
                                  .bias = bias ? bias + column : NULL,
                                  .result = result + row * s->columns + column,
                                  .rows = HC_MIN(STRIP_ROWS, row_count(args->kernel) - row),
                                  .columns = HC_MIN(HC_PANEL_COLUMNS, s->columns - column),
                                  .result_pitch = s->columns};
        if (s->rounds_rows) {
            strip.bytes = bytes_at(args, row);
            strip.spans = spans_at(args, row);
            kernels->multiply_bytes(&strip);
        } else {
            strip.floats = floats_at(args, row);
            kernels->multiply_floats(&strip);
        }
    }
}

static hc_status run_product(const hc_args *args) {
    const state *s = args->kernel->state;
    int64_t rows = row_count(args->kernel);
    if (s->rounds_rows || padded_depth(s) > s->depth)
        hc_parallel_for(rows, padded_depth(s), prepare_rows, (void *)args);

    int64_t strip_cost = panel_words(s) * (1 + HC_MIN(rows, STRIP_ROWS));
    hc_parallel_for(hc_divide_up(rows, STRIP_ROWS) * panel_count(s), strip_cost, multiply_strips,
                    (void *)args);
    return HC_OK;
}

static double product_cost(const hc_kernel *k) {
    return 2 * (double)hc_elements(&k->in[SOURCE]) * (double)((const state *)k->state)->columns;
}

#define FORM_ATTRIBUTES "K:i N:i bits:i block_size:i accuracy_level:i"

const hc_op hc_op_InterleaveLevels = {
    .name = "InterleaveLevels",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_TYPE(ACL_UINT8) | HC_LOW_BIT_INTEGERS,
    .attributes = FORM_ATTRIBUTES,
    .state_size = sizeof(state),
    .infer = infer_interleaving,
    .plan = plan_interleaving,
    .run = run_interleaving,
};

const hc_op hc_op_BlockedMatMul = {
    .name = "BlockedMatMul",
    .min_inputs = 2,
    .max_inputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = FORM_ATTRIBUTES,
    .state_size = sizeof(state),
    .infer = infer_product,
    .plan = plan_product,
    .run = run_product,
    .cost = product_cost,
};
