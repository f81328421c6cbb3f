/* The library functions that work on whole arrays in local memory. */
#include <math.h>
#include <string.h>

#include "ascendc/local.h"
#include "ascendc/number.h"

enum { MOST_ELEMENTS = 1 << 20 }; /* more than any local memory holds */

typedef struct element {
    uint64_t bits;
    hc_tag tag;
} element;

static int64_t count_elements(hc_core *core, hc_asc_shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t dim = shape.dims[axis];
        HC_CORE_REQUIRE(core, dim >= 0 && dim <= MOST_ELEMENTS && count * dim <= MOST_ELEMENTS,
                        "is given a shape that is too large for local memory");
        count *= dim;
    }
    core->usage.operations[core->pipe] += (uint64_t)count;
    return count;
}

/* In elements, for an index that counts through the shape. */
static int64_t position_of(hc_asc_shape shape, const hc_asc_array *array, int64_t index) {
    int64_t position = 0;
    for (int axis = 2; axis >= 0; axis--) {
        assert(shape.dims[axis] > 0);
        position += index % shape.dims[axis] * array->strides[axis];
        index /= shape.dims[axis];
    }
    return position;
}

static element read_element(hc_core *core, hc_asc_operand from, int64_t position) {
    element e = {.bits = from.scalar};
    if (!from.tensor) return e;
    size_t size = hc_dtype_size(from.dtype);
    int64_t bit = position * hc_traits(from.dtype)->bits;
    const char *bytes = hc_local_read(core, from.tensor, bit / 8, size);
    memcpy(&e.bits, bytes, size);
    e.bits >>= bit % 8;
    e.tag = hc_tag_get(core, bytes, size);
    return e;
}

static void write_element(hc_core *core, hc_asc_operand to, int64_t position, element e) {
    HC_CORE_REQUIRE(core, to.dtype != ACL_INT4, "cannot write int4");
    size_t size = hc_dtype_size(to.dtype);
    char *bytes = hc_local_write(core, to.tensor, position * (int64_t)size, size);
    memcpy(bytes, &e.bits, size);
    hc_tag_set(core, bytes, size, e.tag);
}

/* Adds its tag to that of a result. */
static double read_number(hc_core *core, hc_asc_operand from, int64_t position, hc_tag *tag) {
    element e = read_element(core, from, position);
    if (!*tag) *tag = e.tag;
    return (double)hc_number_get(&e.bits, 0, from.dtype);
}

static element number_as(hc_dtype dtype, double value, hc_tag tag) {
    element e = {.tag = tag};
    hc_number_put(&e.bits, 0, dtype, value, HC_ASC_ROUND_NONE);
    return e;
}

static void write_all(hc_core *core, hc_asc_shape shape, const hc_asc_array *to,
                      const element *results, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        write_element(core, to->operand, position_of(shape, to, i), results[i]);
}

void hc_asc_rearrange(const char *call, hc_asc_shape shape, hc_asc_array to, hc_asc_array from) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    int64_t count = count_elements(core, shape);
    element *results = hc_core_scratch(core, (size_t)count * sizeof *results);
    for (int64_t i = 0; i < count; i++)
        results[i] = read_element(core, from.operand, position_of(shape, &from, i));
    write_all(core, shape, &to, results, count);
}

void hc_asc_choose(const char *call, hc_asc_shape shape, hc_asc_array to, hc_asc_array mask,
                   hc_asc_array yes, hc_asc_array no) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    int64_t count = count_elements(core, shape);
    element *results = hc_core_scratch(core, (size_t)count * sizeof *results);
    for (int64_t i = 0; i < count; i++) {
        element choice = read_element(core, mask.operand, position_of(shape, &mask, i));
        const hc_asc_array *from = choice.bits ? &yes : &no;
        results[i] = read_element(core, from->operand, position_of(shape, from, i));
        if (choice.tag) results[i].tag = choice.tag;
    }
    write_all(core, shape, &to, results, count);
}

void hc_asc_rescale(const char *call, hc_asc_shape shape, hc_asc_array to, hc_asc_array from,
                    hc_asc_array before, hc_asc_array scale, hc_asc_array after) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    int64_t count = count_elements(core, shape);
    element *results = hc_core_scratch(core, (size_t)count * sizeof *results);
    for (int64_t i = 0; i < count; i++) {
        hc_tag tag = 0;
        double value = read_number(core, from.operand, position_of(shape, &from, i), &tag);
        value += read_number(core, before.operand, position_of(shape, &before, i), &tag);
        value *= read_number(core, scale.operand, position_of(shape, &scale, i), &tag);
        value += read_number(core, after.operand, position_of(shape, &after, i), &tag);
        results[i] = number_as(to.operand.dtype, (float)value, tag);
    }
    write_all(core, shape, &to, results, count);
}

static double fold_in(hc_asc_row_function function, double total, double value) {
    switch (function) {
    case HC_ROW_MAX: return value > total || isnan(value) ? value : total;
    case HC_ROW_MIN: return value < total || isnan(value) ? value : total;
    case HC_ROW_PRODUCT: return total * value;
    default: return total + value;
    }
}

void hc_asc_fold(const char *call, hc_asc_row_function function, hc_asc_shape shape,
                 hc_asc_array to, hc_asc_array from) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    int64_t count = count_elements(core, shape), length = shape.dims[2], kept = 0;
    element *results = hc_core_scratch(core, (size_t)count * sizeof *results);

    for (int64_t start = 0; start < count; start += length) {
        hc_tag tag = 0;
        double total = 0;
        for (int64_t i = start; i < start + length; i++) {
            double value = read_number(core, from.operand, position_of(shape, &from, i), &tag);
            total = i == start ? value : fold_in(function, total, value);
            if (function == HC_ROW_RUNNING_SUM)
                results[kept++] = number_as(to.operand.dtype, total, tag);
        }
        if (function == HC_ROW_MEAN) total /= (double)length;
        if (function != HC_ROW_RUNNING_SUM)
            results[kept++] = number_as(to.operand.dtype, total, tag);
    }

    if (function != HC_ROW_RUNNING_SUM) shape.dims[2] = 1;
    write_all(core, shape, &to, results, kept);
}

/* ---- Softmax ---- */

static int64_t per_block(hc_asc_operand statistic) {
    return HC_ASC_BLOCK_BYTES / (int64_t)hc_dtype_size(statistic.dtype);
}

static void write_statistic(hc_core *core, hc_asc_operand to, int64_t row, double value,
                            hc_tag tag) {
    for (int64_t i = 0; to.tensor && i < per_block(to); i++)
        write_element(core, to, row * per_block(to) + i, number_as(to.dtype, value, tag));
}

static void softmax_row(hc_core *core, const hc_asc_softmax_rows *rows, int64_t row,
                        double *values) {
    hc_tag tag = 0;
    double earlier_top = -INFINITY, sum = 0;
    if (rows->earlier_top.tensor) {
        earlier_top =
            read_number(core, rows->earlier_top, row * per_block(rows->earlier_top), &tag);
        sum = read_number(core, rows->earlier_sum, row * per_block(rows->earlier_sum), &tag);
    }

    double top = earlier_top;
    for (int64_t i = 0; i < rows->length; i++) {
        values[i] = read_number(core, rows->from, row * rows->pitch + i, &tag);
        top = fold_in(HC_ROW_MAX, top, values[i]);
    }
    double shrinkage = exp(earlier_top - top);
    sum *= shrinkage;
    for (int64_t i = 0; i < rows->length; i++) {
        values[i] = exp(values[i] - top);
        sum += values[i];
    }

    for (int64_t i = 0; i < rows->length; i++) {
        double value = rows->divides ? values[i] / sum : values[i];
        write_element(core, rows->to, row * rows->pitch + i, number_as(rows->to.dtype, value, tag));
    }
    write_statistic(core, rows->sum, row, sum, tag);
    write_statistic(core, rows->top, row, top, tag);
    write_statistic(core, rows->shrinkage, row, shrinkage, tag);
}

void hc_asc_softmax(const char *call, const hc_asc_softmax_rows *rows) {
    hc_core *core = HC_CORE_BEGIN(call, HC_PIPE_V);
    if (count_elements(core, (hc_asc_shape){{1, rows->count, rows->length}}) == 0) return;
    double *values = hc_core_scratch(core, (size_t)rows->length * sizeof *values);
    for (int64_t row = 0; row < rows->count; row++) softmax_row(core, rows, row, values);
}
