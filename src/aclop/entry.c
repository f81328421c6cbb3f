#include "aclop/entry.h"

#include <errno.h>
#include <string.h>

#include "ops/define.h"
#include "ops/transfer.h"

typedef struct named_value {
    const char *name;
    int value;
} named_value;

static const named_value formats[] = {
    {"ND", ACL_FORMAT_ND},
    {"NCHW", ACL_FORMAT_NCHW},
    {"NHWC", ACL_FORMAT_NHWC},
    {"HWCN", ACL_FORMAT_HWCN},
    {"NCDHW", ACL_FORMAT_NCDHW},
    {"NDHWC", ACL_FORMAT_NDHWC},
    {"RESERVED", ACL_FORMAT_UNDEFINED},
};

/* Besides the types' own names. */
static const named_value dtype_aliases[] = {{"float", ACL_FLOAT},
                                            {"double", ACL_DOUBLE},
                                            {"bf16", ACL_BF16},
                                            {"UNDEFINED", ACL_DT_UNDEFINED}};

static const named_value *find_named(const named_value *list, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(list[i].name, name) == 0) return &list[i];
    return NULL;
}

static hc_status read_dtype(const char *name, hc_dtype *dtype) {
    const named_value *alias = find_named(dtype_aliases, HC_COUNT(dtype_aliases), name);
    if (alias) {
        *dtype = (hc_dtype)alias->value;
        return HC_OK;
    }

    for (int i = 0; i < HC_DTYPE_LIMIT; i++) {
        *dtype = (hc_dtype)i;
        if (hc_traits(*dtype)->name && strcmp(hc_traits(*dtype)->name, name) == 0) return HC_OK;
    }
    return hc_fail(HC_INVALID, "\"%s\" is not a data type", name);
}

/* With Jansson's format, which ends in "!" to refuse members that it does not name. */
static hc_status unpack(json_t *object, const char *format, ...) {
    json_error_t error;
    va_list arguments;
    va_start(arguments, format);
    errno = 0;
    int result = json_vunpack_ex(object, &error, 0, format, arguments);
    va_end(arguments);

    bool ran_out = result != 0 && errno == ENOMEM; /* which Jansson may report as a fault */
    HC_REQUIRE(!ran_out, HC_NO_MEMORY, "out of host memory");
    HC_CHECK(result == 0, "%s", error.text);
    return HC_OK;
}

static hc_status read_text(const json_t *value, const char *name, const char **text) {
    *text = json_string_value(value);
    HC_CHECK(*text, "%s must be a string", name);
    return HC_OK;
}

/* ---- Numbers ---- */

typedef enum number_kind { BOOLS, INTEGERS, REALS } number_kind;

typedef struct numbers {
    number_kind kind;
    size_t count;
    union number {
        int64_t integer;
        double real;
    } * items; /* NULL while they are only being counted */
} numbers;

/* `depth` lists lie around each number. */
static bool collect(const json_t *value, int depth, numbers *n) {
    if (depth > 0) {
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!collect(json_array_get(value, i), depth - 1, n)) return false;
        return json_is_array(value);
    }

    union number number = {.integer = json_is_true(value) ? 1 : json_integer_value(value)};
    if (n->kind == REALS) number.real = json_number_value(value);
    if (n->items) n->items[n->count] = number;
    n->count++;

    if (n->kind == BOOLS) return json_is_boolean(value);
    return n->kind == REALS ? json_is_number(value) : json_is_integer(value);
}

static hc_status read_numbers(const json_t *value, const char *name, number_kind kind, int depth,
                              hc_arena *arena, numbers *n) {
    static const char *const kinds[] = {"true or false", "an integer", "a number"};
    static const char *const lists[] = {"", "a list, each item ", "a list of lists, each item "};
    *n = (numbers){.kind = kind};
    HC_CHECK(collect(value, depth, n), "%s must be %s%s", name, lists[depth], kinds[kind]);

    *n = (numbers){.kind = kind, .items = hc_arena_alloc(arena, n->count + 1, sizeof *n->items)};
    if (!n->items) return HC_NO_MEMORY;
    collect(value, depth, n);
    return HC_OK;
}

/* ---- Tensors ---- */

static hc_status read_ranges(const json_t *list, hc_arena *arena, hc_aclop_tensor *tensor) {
    numbers bounds;
    HC_TRY(read_numbers(list, "shape_range", INTEGERS, 2, arena, &bounds));
    int64_t(*ranges)[2] = hc_arena_alloc(arena, HC_MAX_RANK, sizeof *ranges);
    if (!ranges) return HC_NO_MEMORY;

    /* There is a pair for every axis, or else for each unknown one. */
    const hc_tensor *view = &tensor->view;
    size_t used = 0, pairs = json_array_size(list);
    for (int d = 0; d < view->rank; d++) {
        if (pairs != (size_t)view->rank && view->dims[d] != HC_UNKNOWN_DIM) continue;
        HC_CHECK(json_array_size(json_array_get(list, used)) == 2,
                 "shape_range needs a pair for axis %d", d);
        int64_t least = bounds.items[2 * used].integer, most = bounds.items[2 * used + 1].integer;
        HC_CHECK(least >= 0 && (most >= least || most == HC_UNKNOWN_DIM),
                 "shape_range has %lld to %lld for axis %d", (long long)least, (long long)most, d);
        ranges[d][0] = least;
        ranges[d][1] = most;
        used++;
    }
    HC_CHECK(used == pairs, "shape_range has %zu pairs, and the shape needs %zu", pairs, used);
    tensor->ranges = ranges;
    return HC_OK;
}

static hc_status read_constant(const json_t *list, hc_arena *arena, hc_aclop_tensor *tensor) {
    hc_tensor *view = &tensor->view;
    HC_CHECK(hc_present(view) && hc_aclop_shape_is_known(tensor), "a constant needs a known shape");
    bool is_real = hc_dtype_is_float(view->dtype);
    number_kind kind = is_real ? REALS : view->dtype == ACL_BOOL ? BOOLS : INTEGERS;
    numbers values;
    HC_TRY(read_numbers(list, "const_value", kind, 1, arena, &values));
    HC_CHECK((int64_t)values.count == hc_elements(view), "const_value has %zu values for %s",
             values.count, HC_SHAPE(view));

    view->data = hc_arena_alloc(arena, hc_dense_bytes(view) + 1, 1);
    if (!view->data) return HC_NO_MEMORY;
    hc_convert(view->data, view->dtype, 1, values.items, is_real ? ACL_DOUBLE : ACL_INT64, 1,
               (int64_t)values.count);
    return HC_OK;
}

static hc_status read_shape(const json_t *type, const json_t *shape, hc_arena *arena,
                            hc_aclop_tensor *tensor) {
    const char *name;
    hc_dtype dtype;
    HC_TRY(read_text(type, "type", &name));
    HC_TRY(read_dtype(name, &dtype));
    if (dtype == ACL_DT_UNDEFINED) return hc_aclop_describe(tensor, dtype, 0, NULL);

    numbers dims;
    HC_TRY(read_numbers(shape, "shape", INTEGERS, 1, arena, &dims));
    return hc_aclop_describe(tensor, dtype, dims.count, &dims.items->integer);
}

static hc_status read_tensor(json_t *object, bool is_input, hc_arena *arena,
                             hc_aclop_tensor *tensor) {
    json_t *format, *type, *shape = NULL, *origin_format = NULL, *origin_shape = NULL;
    json_t *ranges = NULL, *is_const = NULL, *values = NULL, *label;
    HC_TRY(unpack(object, "{so so s?o s?o s?o s?o s?o s?o s?o s?o s?o !}", "format", &format,
                  "type", &type, "shape", &shape, "origin_format", &origin_format, "origin_shape",
                  &origin_shape, "shape_range", &ranges, "is_const", &is_const, "const_value",
                  &values, "name", &label, "param_type", &label, "dynamic_input", &label));
    HC_CHECK((!origin_format || json_equal(origin_format, format)) &&
                 (!origin_shape || json_equal(origin_shape, shape)),
             "origin_format and origin_shape must be the same as format and shape");

    const char *format_name;
    HC_TRY(read_text(format, "format", &format_name));
    const named_value *found = find_named(formats, HC_COUNT(formats), format_name);
    HC_CHECK(found, "the format \"%s\" is not supported", format_name);
    tensor->format = (aclFormat)found->value;

    HC_TRY(read_shape(type, shape, arena, tensor));
    if (ranges) HC_TRY(read_ranges(ranges, arena, tensor));
    HC_CHECK(!is_const || json_is_boolean(is_const), "is_const must be true or false");
    if (!json_is_true(is_const)) return HC_OK;
    HC_CHECK(is_input, "an output cannot be a constant");
    return read_constant(values, arena, tensor);
}

static hc_status read_tensors(json_t *list, bool are_inputs, hc_arena *arena,
                              hc_aclop_tensor **tensors, int *count) {
    const char *name = are_inputs ? "input_desc" : "output_desc";
    HC_CHECK(json_is_array(list), "%s must be a list", name);
    *count = (int)json_array_size(list);
    *tensors = hc_arena_alloc(arena, (size_t)*count + 1, sizeof **tensors);
    if (!*tensors) return HC_NO_MEMORY;

    for (int i = 0; i < *count; i++) {
        hc_status status =
            read_tensor(json_array_get(list, (size_t)i), are_inputs, arena, &(*tensors)[i]);
        if (status != HC_OK) return hc_fail_within(status, "%s %d", name, i);
    }
    return HC_OK;
}

/* ---- Attributes ---- */

static hc_status read_strings(const json_t *value, bool is_list, hc_arena *arena, hc_attr *attr) {
    HC_CHECK(!is_list || json_is_array(value), "value must be a list");
    const char *joined = "", *next;
    for (size_t i = 0; i < (is_list ? json_array_size(value) : 1); i++) {
        HC_TRY(read_text(is_list ? json_array_get(value, i) : value, "value", &next));
        joined = hc_arena_printf(arena, "%s%s%s", joined, i ? "," : "", next);
        if (!joined) return HC_NO_MEMORY;
    }
    attr->kind = HC_ATTR_STRING;
    attr->data = joined;
    return HC_OK;
}

static hc_status read_dtype_attr(const json_t *value, hc_arena *arena, hc_attr *attr) {
    const char *name;
    hc_dtype dtype;
    HC_TRY(read_text(value, "value", &name));
    HC_TRY(read_dtype(name, &dtype));
    *attr = HC_INTS(attr->name, hc_arena_copy(arena, &(int64_t){dtype}, sizeof(int64_t)), 1);
    return attr->data ? HC_OK : HC_NO_MEMORY;
}

static hc_status read_value(const char *type, const json_t *value, hc_arena *arena, hc_attr *attr) {
    static const named_value kinds[] = {{"bool", BOOLS}, {"int", INTEGERS}, {"float", REALS}};
    const char *item = type;
    int depth = 0;
    for (; depth < 2 && strncmp(item, "list_", strlen("list_")) == 0; depth++)
        item += strlen("list_");
    if (strcmp(item, "string") == 0 && depth < 2) return read_strings(value, depth, arena, attr);
    if (strcmp(type, "data_type") == 0) return read_dtype_attr(value, arena, attr);

    const named_value *kind = find_named(kinds, HC_COUNT(kinds), item);
    HC_CHECK(kind, "\"%s\" is not a type of attribute", type);
    numbers n;
    HC_TRY(read_numbers(value, "value", (number_kind)kind->value, depth, arena, &n));
    /* A program can only set floats, and they must match. */
    for (size_t i = 0; n.kind == REALS && i < n.count; i++)
        n.items[i].real = (float)n.items[i].real;

    attr->kind = n.kind == REALS ? HC_ATTR_REALS : HC_ATTR_INTS;
    attr->count = n.count;
    attr->data = n.items;
    return HC_OK;
}

static hc_status read_attr(json_t *object, hc_attrs earlier, hc_arena *arena, hc_attr *attr) {
    json_t *name, *type, *value;
    const char *name_text, *type_text;
    HC_TRY(unpack(object, "{so so so !}", "name", &name, "type", &type, "value", &value));
    HC_TRY(read_text(name, "name", &name_text));
    HC_TRY(read_text(type, "type", &type_text));
    HC_CHECK(!hc_attr_find(earlier, name_text), "\"%s\" is given twice", name_text);

    attr->name = hc_arena_printf(arena, "%s", name_text);
    return attr->name ? read_value(type_text, value, arena, attr) : HC_NO_MEMORY;
}

static hc_status read_attrs(json_t *list, hc_arena *arena, hc_attrs *attrs) {
    HC_CHECK(!list || json_is_array(list), "attr must be a list");
    hc_attr *items = hc_arena_alloc(arena, json_array_size(list) + 1, sizeof *items);
    if (!items) return HC_NO_MEMORY;

    *attrs = (hc_attrs){.items = items};
    for (size_t i = 0; i < json_array_size(list); i++) {
        hc_attr *attr = &items[attrs->count];
        hc_status status = read_attr(json_array_get(list, i), *attrs, arena, attr);
        if (status != HC_OK) return hc_fail_within(status, "attr %zu", i);
        if (!hc_aclop_is_hint(attr->name)) attrs->count++;
    }
    return HC_OK;
}

hc_status hc_aclop_entry_read(json_t *entry, hc_arena *arena, hc_aclop_call *declared) {
    json_t *type, *inputs, *outputs, *attrs = NULL, *unused;
    const char *type_text;
    HC_TRY(unpack(entry, "{so so so s?o s?o s?o !}", "op", &type, "input_desc", &inputs,
                  "output_desc", &outputs, "attr", &attrs, "name", &unused, "compile_flag",
                  &unused));
    HC_TRY(read_text(type, "op", &type_text));

    *declared = (hc_aclop_call){.type = hc_arena_printf(arena, "%s", type_text)};
    if (!declared->type) return HC_NO_MEMORY;
    HC_TRY(read_tensors(inputs, true, arena, &declared->inputs, &declared->input_count));
    HC_TRY(read_tensors(outputs, false, arena, &declared->outputs, &declared->output_count));
    return read_attrs(attrs, arena, &declared->attrs);
}
