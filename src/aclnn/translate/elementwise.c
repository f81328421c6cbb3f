/* Elementwise operators, with PyTorch's type promotion. */
#include "aclnn/builder.h"
#include "ops/elementwise/map.h"

static int category(hc_dtype dtype) {
    return hc_dtype_is_float(dtype) ? 2 : dtype != ACL_BOOL;
}

/* Tensors with axes outrank those without, which outrank scalars. A lower rank has a say only if
 * it is of a higher category: bool, integer, float. */
static hc_dtype result_type(hc_tensors operands) {
    hc_dtype result = ACL_BOOL;
    for (int tier = 0; tier < 3; tier++) {
        hc_dtype common = ACL_BOOL;
        for (int i = 0; i < operands.count; i++) {
            const hc_tensor *t = &operands.items[i];
            if (hc_present(t) && tier == (hc_builder_is_constant(t) ? 2 : t->rank == 0))
                common = hc_dtype_promote(common, t->dtype);
        }
        if (tier == 2 && common != ACL_BOOL)
            common = hc_dtype_is_float(common) ? ACL_FLOAT : ACL_INT64;
        if (category(common) > category(result)) result = common;
    }
    return result;
}

static void apply(hc_builder *b, const char *op, hc_attrs attrs, hc_tensors inputs,
                  hc_dtype dtype) {
    hc_attr all[HC_MAP_PARAMETERS + 1] = {HC_INT("dtype", dtype)};
    for (size_t i = 0; i < attrs.count; i++) all[i + 1] = attrs.items[i];
    hc_tensor operands[HC_MAP_INPUTS], out = hc_out(b, "out");
    /* Integers are computed in 64 bits, so operands and the result must be made to wrap. */
    for (int i = 0; i < inputs.count; i++) {
        bool fits =
            hc_dtype_is_float(dtype) || hc_dtype_promote(inputs.items[i].dtype, dtype) == dtype;
        operands[i] = fits ? inputs.items[i] : hc_as(b, inputs.items[i], dtype);
    }
    inputs.items = operands;
    bool wraps = !hc_dtype_is_float(dtype) && out.dtype != dtype && out.dtype != ACL_BOOL;
    hc_tensor y = hc_emit(b, op, (hc_attrs){attrs.count + 1, all}, inputs, wraps ? HC_NEW : out);
    if (wraps && HC_DEMAND(b, !hc_dtype_is_float(y.dtype) || hc_dtype_is_float(out.dtype),
                           "the result is %s, and cannot go in %s", hc_dtype_name(y.dtype),
                           hc_dtype_name(out.dtype)))
        hc_copy(b, y, out);
}

static hc_attr read_parameter(hc_builder *b, const char *name, hc_dtype dtype, double *value) {
    bool is_real = hc_dtype_is_float(hc_in(b, name).dtype);
    *value = hc_in_real(b, name, 0);
    (void)HC_DEMAND(b, hc_dtype_is_float(dtype) || !is_real,
                    "%s is a float, and the operands are %s", name, hc_dtype_name(dtype));
    return (hc_attr){name, HC_ATTR_REALS, 1, value};
}

/* The first arguments are the table operator's inputs, and further scalars its attributes. */
static void map(hc_builder *b, uint32_t dtypes, bool rounds_operands) {
    const hc_parameter *parameters = b->op->parameters;
    hc_tensor items[HC_MAP_INPUTS];
    hc_tensors inputs = {hc_op_find(b->op->word)->max_inputs, items};
    for (int i = 0; i < inputs.count; i++)
        items[i] = hc_in_of(b, parameters[i].name, HC_ARITHMETIC);
    hc_dtype dtype = result_type(inputs);
    HC_ENSURE(b, hc_dtype_in(dtype, dtypes), "%s cannot be %s", parameters[0].name,
              hc_dtype_name(dtype));
    for (int i = 0; i < inputs.count && rounds_operands; i++)
        if (hc_dtype_in(dtype, HC_NARROW_FLOATS) && dtype != ACL_FLOAT)
            items[i] = hc_as(b, items[i], dtype);
    hc_attr given[HC_MAP_PARAMETERS];
    double values[HC_MAP_PARAMETERS];
    hc_attrs attrs = {0, given};
    for (size_t i = (size_t)inputs.count; i < b->op->parameter_count; i++, attrs.count++) {
        if (parameters[i].kind != HC_PARAMETER_SCALAR) break;
        given[attrs.count] = read_parameter(b, parameters[i].name, dtype, &values[attrs.count]);
    }
    apply(b, b->op->word, attrs.count ? attrs : b->op->fixed, inputs, dtype);
}

void hc_translate_map(hc_builder *b) {
    map(b, HC_ARITHMETIC, false);
}

void hc_translate_map_numbers(hc_builder *b) {
    map(b, HC_NUMBERS, false);
}

void hc_translate_map_floats(hc_builder *b) {
    map(b, HC_FLOATS, false);
}

/* A float16 0.1 equals the scalar 0.1, so both sides are rounded first. */
void hc_translate_compare(hc_builder *b) {
    map(b, HC_ARITHMETIC, true);
}

void hc_translate_invert(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_INTEGERS | HC_TYPE(ACL_BOOL));
    apply(b, x.dtype == ACL_BOOL ? "Not" : "BitwiseNot", HC_NO_ATTRS, HC_TENSORS(x), x.dtype);
}

void hc_translate_subtract_from(hc_builder *b) {
    hc_tensors inputs =
        HC_TENSORS(hc_in_of(b, "other", HC_NUMBERS), hc_in_of(b, "self", HC_NUMBERS));
    hc_dtype dtype = result_type(inputs);
    double alpha;
    apply(b, "Sub", HC_ATTRS(read_parameter(b, "alpha", dtype, &alpha)), inputs, dtype);
}

void hc_translate_divide(hc_builder *b) {
    enum { EXACT, TOWARD_ZERO, DOWN, MODES };
    int mode = hc_in_choice(b, "mode", MODES);
    uint32_t dtypes = mode == EXACT ? HC_ARITHMETIC : HC_NUMBERS;
    hc_tensors inputs = HC_TENSORS(hc_in_of(b, "self", dtypes), hc_in_of(b, "other", dtypes));
    hc_dtype dtype = result_type(inputs);
    if (mode == EXACT && !hc_dtype_is_float(dtype)) dtype = ACL_FLOAT;
    if (mode == TOWARD_ZERO && hc_dtype_is_float(dtype)) {
        hc_tensor ratio = hc_emit(b, "Div", HC_ATTRS(HC_INT("dtype", dtype)), inputs,
                                  HC_NEW_OF(hc_working_dtype(dtype)));
        apply(b, "Trunc", HC_NO_ATTRS, HC_TENSORS(ratio), dtype);
    } else {
        apply(b, mode == DOWN ? "FloorDiv" : "Div", HC_NO_ATTRS, inputs, dtype);
    }
}

void hc_translate_clamp(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_NUMBERS), low = hc_in(b, "min"), high = hc_in(b, "max");
    HC_ENSURE(b, hc_present(&low) || hc_present(&high), "min and max are both NULL");
    hc_dtype dtype = result_type(HC_TENSORS(x, low, high));
    if (hc_present(&low) && hc_present(&high))
        apply(b, "Clip", HC_NO_ATTRS, HC_TENSORS(x, low, high), dtype);
    else if (hc_present(&low))
        apply(b, "Max", HC_NO_ATTRS, HC_TENSORS(x, low), dtype);
    else
        apply(b, "Min", HC_NO_ATTRS, HC_TENSORS(x, high), dtype);
}

#define CONDITIONS (HC_TYPE(ACL_BOOL) | HC_TYPE(ACL_UINT8))

void hc_translate_where(hc_builder *b) {
    hc_tensor yes = hc_in(b, "self"), no = hc_in(b, "other");
    apply(b, "Where", HC_NO_ATTRS, HC_TENSORS(hc_in_of(b, "condition", CONDITIONS), yes, no),
          result_type(HC_TENSORS(yes, no)));
}

void hc_translate_masked_fill(hc_builder *b) {
    hc_tensor x = hc_in(b, "self"), value = hc_in(b, "value");
    HC_ENSURE(b, hc_elements(&value) == 1, "value is %s, and must be one number", HC_SHAPE(&value));
    value.rank = 0;
    apply(b, "Where", HC_NO_ATTRS,
          HC_TENSORS(hc_in_of(b, "mask", CONDITIONS), hc_as(b, value, x.dtype), x), x.dtype);
}

void hc_translate_sum_list(hc_builder *b) {
    hc_tensors terms = hc_in_list(b, "tensors");
    hc_dtype dtype = result_type(terms);
    hc_tensor total = terms.items[0];
    for (int i = 1; i + 1 < terms.count; i++)
        total = hc_emit(b, "Add", HC_ATTRS(HC_INT("dtype", dtype)),
                        HC_TENSORS(total, terms.items[i]), HC_NEW_OF(hc_working_dtype(dtype)));
    hc_tensor last = terms.count > 1 ? terms.items[terms.count - 1] : hc_number(b, -0.0);
    apply(b, "Add", HC_NO_ATTRS, HC_TENSORS(total, last), dtype);
}
