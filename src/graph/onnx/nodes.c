/* Translating ONNX nodes. Most are the table operator of the same name, and the rest have a
 * function here. */
#include <math.h>
#include <string.h>

#include "graph/onnx/importer.h"
#include "ops/transfer.h"

enum {
    FLOAT_ATTRIBUTE = 1,
    INT_ATTRIBUTE,
    STRING_ATTRIBUTE,
    TENSOR_ATTRIBUTE,
    FLOATS_ATTRIBUTE = 6,
    INTS_ATTRIBUTE
};

typedef struct translation {
    hc_importer *importer;
    const onnx_node *node;
    hc_node_spec spec; /* with the attributes, tensors apart, converted */
    hc_value **outputs;
} translation;

static hc_status convert_attribute(hc_arena *arena, const onnx_attribute *from, hc_attr *to) {
    const char *name = hc_proto_text(from->name);
    bool single = from->type == FLOAT_ATTRIBUTE || from->type == INT_ATTRIBUTE;
    if (from->type == INT_ATTRIBUTE || from->type == INTS_ATTRIBUTE) {
        *to = HC_INTS(name, single ? &from->i : from->ints, single ? 1 : from->n_ints);
        return HC_OK;
    }
    if (from->type == STRING_ATTRIBUTE) {
        *to = HC_STRING(name, hc_arena_printf(arena, "%.*s", (int)HC_MIN(from->s.len, 4096),
                                              from->s.len ? (char *)from->s.data : ""));
        return to->data ? HC_OK : HC_NO_MEMORY;
    }
    HC_REQUIRE(single || from->type == FLOATS_ATTRIBUTE, HC_INVALID,
               "the attribute \"%s\" is of type %d, which is not supported", name, from->type);
    size_t count = single ? 1 : from->n_floats;
    double *reals = hc_arena_alloc(arena, count, sizeof *reals);
    if (!reals) return HC_NO_MEMORY;
    for (size_t i = 0; i < count; i++) reals[i] = single ? from->f : from->floats[i];
    *to = (hc_attr){name, HC_ATTR_REALS, count, reals};
    return HC_OK;
}

static hc_status convert_attributes(translation *t) {
    hc_arena *arena = &t->importer->graph->arena;
    hc_attr *items = hc_arena_alloc(arena, t->node->n_attribute, sizeof *items);
    if (!items) return HC_NO_MEMORY;
    t->spec.attrs = (hc_attrs){0, items};
    for (size_t i = 0; i < t->node->n_attribute; i++)
        if (!t->node->attribute[i]->t)
            HC_TRY(convert_attribute(arena, t->node->attribute[i], &items[t->spec.attrs.count++]));
    return HC_OK;
}

static hc_value *input(const translation *t, int index) {
    return index < t->spec.input_count ? t->spec.inputs[index] : NULL;
}

static hc_status emit(const translation *t, const char *op, hc_attrs attrs, hc_value *const *inputs,
                      int count, hc_value **output) {
    return hc_graph_add_node(t->importer->graph,
                             &(hc_node_spec){hc_op_find(op), t->spec.name, attrs, inputs, count, 1},
                             output);
}

/* The node's own inputs and output, under another operator and attributes. */
static hc_status emit_as(const translation *t, const char *op, hc_attrs attrs) {
    return emit(t, op, attrs, t->spec.inputs, t->spec.input_count, t->outputs);
}

static hc_status scalar(const translation *t, hc_dtype dtype, const void *from, hc_dtype from_type,
                        hc_value **value) {
    void *data = hc_arena_alloc(&t->importer->graph->arena, 1, sizeof(double));
    if (!data) return HC_NO_MEMORY;
    hc_convert(data, dtype, 1, from, from_type, 1, 1);
    return hc_graph_add_value(t->importer->graph, t->spec.name, dtype, 0, NULL, data, value);
}

static const onnx_tensor *tensor_attribute(const translation *t) {
    return t->node->n_attribute == 1 ? t->node->attribute[0]->t : NULL;
}

static hc_status constant(const translation *t) {
    if (tensor_attribute(t))
        return hc_onnx_constant(t->importer, tensor_attribute(t), t->spec.name, t->outputs);
    const hc_attr *a = t->spec.attrs.items;
    HC_REQUIRE(t->spec.attrs.count == 1 && a->kind != HC_ATTR_STRING, HC_INVALID,
               "it must have one numeric value");
    const onnx_attribute *source = t->node->attribute[0];
    bool is_list = source->type >= FLOATS_ATTRIBUTE;
    const void *data = a->kind == HC_ATTR_INTS ? a->data : is_list ? source->floats : &source->f;
    return hc_graph_add_value(
        t->importer->graph, t->spec.name, a->kind == HC_ATTR_INTS ? ACL_INT64 : ACL_FLOAT, is_list,
        &(int64_t){(int64_t)a->count}, a->count ? data : (const void *)source, t->outputs);
}

static hc_status constant_of_shape(const translation *t) {
    hc_value *fill;
    HC_TRY(tensor_attribute(t)
               ? hc_onnx_constant(t->importer, tensor_attribute(t), t->spec.name, &fill)
               : scalar(t, ACL_FLOAT, &(double){0}, ACL_DOUBLE, &fill));
    HC_TRY(emit(t, "Reshape", HC_ATTRS(HC_INTS("shape", NULL, 0)), &fill, 1, &fill));
    return emit(t, "Expand", HC_NO_ATTRS, (hc_value *[]){fill, input(t, 0)}, 2, t->outputs);
}

static hc_status cast(const translation *t) {
    hc_dtype to;
    HC_TRY(hc_onnx_dtype(hc_attr_int(t->spec.attrs, "to", 0), &to));
    return emit_as(t, "Cast", HC_ATTRS(HC_INT("to", to)));
}

static hc_status cast_like(const translation *t) {
    HC_REQUIRE(input(t, 1), HC_INVALID, "input 1 is missing");
    return emit(t, "Cast", HC_ATTRS(HC_INT("to", input(t, 1)->tensor.dtype)), t->spec.inputs, 1,
                t->outputs);
}

/* A missing bound is the type's own limit. Before opset 11 the bounds were attributes. */
static hc_status clip(const translation *t) {
    hc_value *inputs[] = {t->spec.inputs[0], input(t, 1), input(t, 2)};
    hc_dtype dtype = inputs[0]->tensor.dtype;
    for (int i = 1; i <= 2; i++) {
        double bound =
            hc_attr_real(t->spec.attrs, i == 1 ? "min" : "max", i == 1 ? -INFINITY : INFINITY);
        if (inputs[i]) continue;
        HC_TRY(hc_dtype_is_float(dtype)
                   ? scalar(t, dtype, &bound, ACL_DOUBLE, &inputs[i])
                   : scalar(t, dtype, &(int64_t){hc_dtype_limit(dtype, i == 2)}, ACL_INT64,
                            &inputs[i]));
    }
    return emit(t, "Clip", HC_NO_ATTRS, inputs, 3, t->outputs);
}

static hc_status dropout(const translation *t) {
    const hc_value *training = input(t, 2);
    HC_REQUIRE(!training || (hc_is_constant(training) && hc_elements(&training->tensor) == 1 &&
                             hc_first_real(&training->tensor) == 0),
               HC_INVALID, "training mode is not supported");
    t->outputs[0] = input(t, 0);
    return HC_OK;
}

static hc_status identity(const translation *t) {
    t->outputs[0] = input(t, 0);
    return HC_OK;
}

static hc_status gelu(const translation *t) {
    int approximate;
    HC_TRY(hc_attr_choice(t->spec.attrs, "approximate", (const char *[]){"none", "tanh", NULL},
                          &approximate));
    return emit_as(t, approximate ? "GeluTanh" : "Gelu", HC_NO_ATTRS);
}

static hc_status softmax(const translation *t) {
    if (t->importer->opset >= 13) return emit_as(t, t->node->op_type, t->spec.attrs);
    return emit_as(
        t, t->node->op_type,
        HC_ATTRS(HC_INT("axis", hc_attr_int(t->spec.attrs, "axis", 1)), HC_INT("through_last", 1)));
}

static hc_status pad(const translation *t) {
    const hc_attr *pads = hc_attr_find(t->spec.attrs, "pads");
    if (!pads) return emit_as(t, "Pad", t->spec.attrs);
    hc_value *inputs[] = {t->spec.inputs[0], NULL, NULL};
    HC_TRY(scalar(t, inputs[0]->tensor.dtype, &(double){hc_attr_real(t->spec.attrs, "value", 0)},
                  ACL_DOUBLE, &inputs[2]));
    return emit(
        t, "Pad",
        HC_ATTRS(*pads, HC_STRING("mode", hc_attr_string(t->spec.attrs, "mode", "constant"))),
        inputs, 3, t->outputs);
}

/* Sum, Mean, Max and Min take any number of inputs. */
static hc_status chain(const translation *t) {
    const char *type = t->node->op_type,
               *op = strcmp(type, "Max") == 0 || strcmp(type, "Min") == 0 ? type : "Add";
    hc_value **total = t->outputs, *count;
    *total = input(t, 0);
    for (int i = 1; i < t->spec.input_count; i++)
        HC_TRY(emit(t, op, HC_NO_ATTRS, (hc_value *[]){*total, input(t, i)}, 2, total));
    if (strcmp(type, "Mean") != 0) return HC_OK;
    HC_TRY(scalar(t, (*total)->tensor.dtype, &(int64_t){t->spec.input_count}, ACL_INT64, &count));
    return emit(t, "Div", HC_NO_ATTRS, (hc_value *[]){*total, count}, 2, total);
}

static hc_status swish(const translation *t) {
    HC_REQUIRE(hc_attr_real(t->spec.attrs, "alpha", 1) == 1, HC_INVALID,
               "only an alpha of 1 is supported");
    return emit_as(t, "Silu", HC_NO_ATTRS);
}

/* Each gives one output. */
static const struct special {
    const char *type;
    hc_status (*translate)(const translation *t); /* NULL if ours of that name is something else */
} specials[] = {
    {"Attention", NULL},     {"Cast", cast},         {"CastLike", cast_like},
    {"Clip", clip},          {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
    {"Dropout", dropout},    {"Gelu", gelu},         {"Identity", identity},
    {"LogSoftmax", softmax}, {"Max", chain},         {"Mean", chain},
    {"Min", chain},          {"Pad", pad},           {"Softmax", softmax},
    {"Sum", chain},          {"Swish", swish},
};

static const struct special *find_special(const char *type) {
    for (size_t i = 0; i < HC_COUNT(specials); i++)
        if (strcmp(specials[i].type, type) == 0) return &specials[i];
    return NULL;
}

bool hc_onnx_supports(const char *op_type) {
    const struct special *special = find_special(op_type);
    return special ? special->translate != NULL : hc_op_find(op_type) != NULL;
}

hc_status hc_onnx_translate(hc_importer *importer, const onnx_node *node, hc_node_spec spec,
                            hc_value **outputs) {
    translation t = {importer, node, spec, outputs};
    const struct special *special = find_special(node->op_type);
    hc_status status = convert_attributes(&t);
    if (status == HC_OK && !special) {
        t.spec.op = hc_op_find(node->op_type);
        return hc_graph_add_node(importer->graph, &t.spec, outputs);
    }
    if (status == HC_OK && special->translate != constant && !input(&t, 0))
        status = hc_fail(HC_INVALID, "input 0 is missing");
    if (status == HC_OK) status = special->translate(&t);
    bool named = strncmp(hc_message(), "node \"", 6) == 0;
    return status == HC_OK || named
               ? status
               : hc_fail_within(status, "node \"%s\" (%s)", spec.name, node->op_type);
}
