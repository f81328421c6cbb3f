/* Translating ONNX nodes. Most are the composite or the table operator of the same name, and those
 * with tensors or graphs as attributes, or whose meaning changed between opsets, have a
 * function. */
#include <float.h>
#include <string.h>

#include "graph/control.h"
#include "graph/onnx/importer.h"

enum { LONGEST_TEXT = 4096 };
enum {
    FLOAT_ATTRIBUTE = 1,
    INT_ATTRIBUTE,
    STRING_ATTRIBUTE,
    TENSOR_ATTRIBUTE,
    GRAPH_ATTRIBUTE,
    FLOATS_ATTRIBUTE,
    INTS_ATTRIBUTE,
    STRINGS_ATTRIBUTE
};

/* A list of strings is joined by commas. */
static const char *join_strings(hc_arena *arena, const ProtobufCBinaryData *strings, size_t count) {
    const char *text = "";
    for (size_t i = 0; i < count && text && strlen(text) < LONGEST_TEXT; i++) {
        int length = (int)HC_MIN(strings[i].len, LONGEST_TEXT);
        const char *next = length > 0 ? (const char *)strings[i].data : "";
        text = hc_arena_printf(arena, "%s%s%.*s", text, i > 0 ? "," : "", length, next);
    }
    return text;
}

static bool names_a_type(const char *name) {
    return strcmp(name, "to") == 0 || strcmp(name, "dtype") == 0 ||
           strcmp(name, "output_dtype") == 0 || strcmp(name, "precision") == 0 ||
           strcmp(name, "output_datatype") == 0 || strcmp(name, "output_type") == 0;
}

static hc_attr as_reals(hc_arena *arena, const char *name, const float *floats, size_t count) {
    double *reals = hc_arena_alloc(arena, count, sizeof *reals);
    for (size_t i = 0; reals && i < count; i++) reals[i] = floats[i];
    return (hc_attr){.name = name, .kind = HC_ATTR_REALS, .count = count, .data = reals};
}

/* The result may point into `from`, in which ONNX's number for a type is changed to ours. */
static hc_status convert_attribute(hc_arena *arena, onnx_attribute *from, hc_attr *to) {
    const char *name = hc_proto_text(from->name);
    if (from->type == INT_ATTRIBUTE && names_a_type(name)) {
        hc_dtype dtype;
        HC_TRY(hc_onnx_dtype(from->i, &dtype));
        from->i = dtype;
    }

    switch (from->type) {
    case INT_ATTRIBUTE: *to = HC_INTS(name, &from->i, 1); return HC_OK;
    case INTS_ATTRIBUTE: *to = HC_INTS(name, from->ints, from->n_ints); return HC_OK;
    case FLOAT_ATTRIBUTE: *to = as_reals(arena, name, &from->f, 1); break;
    case FLOATS_ATTRIBUTE: *to = as_reals(arena, name, from->floats, from->n_floats); break;
    case STRING_ATTRIBUTE: *to = HC_STRING(name, join_strings(arena, &from->s, 1)); break;
    case STRINGS_ATTRIBUTE:
        *to = HC_STRING(name, join_strings(arena, from->strings, from->n_strings));
        break;
    default:
        return hc_fail(HC_UNSUPPORTED, "the attribute \"%s\" is of type %d, which is not supported",
                       name, from->type);
    }
    return to->data ? HC_OK : HC_NO_MEMORY;
}

/* Exporters write these for an attribute that they mean to leave out. */
static bool is_unset(const onnx_attribute *a) {
    const char *name = hc_proto_text(a->name);
    if (a->type == STRING_ATTRIBUTE) return a->s.len == 0 && strcmp(name, "auto_pad") == 0;
    return a->type == INT_ATTRIBUTE && a->i == 0 && names_a_type(name);
}

/* Tensors and graphs are left to the operator's own function. */
static hc_status convert_attributes(hc_onnx_call *call) {
    hc_arena *arena = &call->scope->graph->arena;
    hc_attr *items = hc_arena_alloc(arena, call->attribute_count, sizeof *items);
    if (!items) return HC_NO_MEMORY;

    size_t count = 0;
    for (size_t i = 0; i < call->attribute_count; i++) {
        onnx_attribute *a = &call->attributes[i];
        if (a->t || a->sparse_tensor || a->has_g || is_unset(a)) continue;
        HC_TRY(convert_attribute(arena, a, &items[count++]));
    }

    call->spec.attrs = (hc_attrs){.count = count, .items = items};
    return HC_OK;
}

/* A Constant whose attribute is a number or a list of them. */
static hc_status add_numbers(hc_onnx_call *call, const onnx_attribute *a) {
    bool is_list = a->type == INTS_ATTRIBUTE || a->type == FLOATS_ATTRIBUTE;
    bool is_integer = a->type == INT_ATTRIBUTE || a->type == INTS_ATTRIBUTE;
    int64_t count = (int64_t)call->spec.attrs.items[0].count;

    /* An empty list keeps this address too, since a value with no data is not a constant. */
    const void *data = is_integer ? (const void *)&a->i : &a->f;
    if (is_list && count > 0) data = is_integer ? (const void *)a->ints : a->floats;

    return hc_graph_add_value(call->scope->graph, call->spec.name,
                              is_integer ? ACL_INT64 : ACL_FLOAT, is_list ? 1 : 0, &count, data,
                              call->outputs);
}

static hc_status constant(hc_onnx_call *call) {
    const onnx_attribute *a = call->attributes;
    hc_attrs converted = call->spec.attrs;
    bool has_numbers = converted.count > 0 && converted.items[0].kind != HC_ATTR_STRING;
    HC_REQUIRE(call->attribute_count == 1 && (a->t || a->sparse_tensor || has_numbers),
               HC_UNSUPPORTED, "it must have one numeric value");

    if (has_numbers) return add_numbers(call, a);
    if (a->t) return hc_onnx_constant(call->scope, a->t, call->spec.name, call->outputs);
    return hc_onnx_sparse_constant(call->scope, a->sparse_tensor, call->spec.name, call->outputs);
}

static hc_status constant_of_shape(hc_onnx_call *call) {
    const onnx_attribute *fill = hc_onnx_attribute(call, "value");
    hc_graph_value *inputs[] = {call->spec.inputs[0], NULL};
    if (fill && fill->t)
        HC_TRY(hc_onnx_constant(call->scope, fill->t, call->spec.name, &inputs[1]));

    hc_node_spec spec = call->spec;
    spec.inputs = inputs;
    spec.input_count = call->spec.input_count ? 2 : 0;
    return hc_graph_add_part(call->scope->graph, &spec, call->outputs);
}

/* Its other attributes are only for floats of 8 bits or fewer. */
static hc_status cast(hc_onnx_call *call) {
    const hc_attr *to = hc_attr_find(call->spec.attrs, "to");
    hc_dtype dtype = (hc_dtype)hc_attr_int(call->spec.attrs, "to", ACL_DT_UNDEFINED);
    if (hc_dtype_in(dtype, HC_LOW_BIT_FLOATS))
        call->spec.op = &hc_op_NarrowFloat;
    else
        call->spec.attrs = to ? (hc_attrs){.count = 1, .items = to} : HC_NO_ATTRS;
    return hc_onnx_add_as_it_stands(call);
}

/* Softmax and its kin used to take all the axes from "axis" on as one. */
static hc_status early_softmax(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(call, HC_ATTRS(HC_INT("axis", 1), HC_INT("through_last", 1)));
}

/* Later versions pad a mask that has one column for many keys. */
static hc_status early_attention(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(call, HC_ATTRS(HC_INT("broadcasts_keys", 1)));
}

/* Its bounds were float32 attributes, whatever the input's type. */
static hc_status early_clip(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(call,
                                     HC_ATTRS(HC_REAL("min", -FLT_MAX), HC_REAL("max", FLT_MAX)));
}

static hc_status early_resize(hc_onnx_call *call) {
    call->spec.op = &hc_composite_Upsample;
    return hc_onnx_add_as_it_stands(call);
}

static hc_status early_roi_align(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(
        call, HC_ATTRS(HC_STRING("coordinate_transformation_mode", "output_half_pixel")));
}

static hc_status early_dft(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(call, HC_ATTRS(HC_INT("axis", 1)));
}

static hc_status early_hamming(hc_onnx_call *call) {
    return hc_onnx_add_with_defaults(
        call, HC_ATTRS(HC_REAL("alpha", 25.0 / 46), HC_REAL("beta", 21.0 / 46)));
}

/* What a quantised layer means, and its best form, depend on the nodes before it. */
static hc_status layer(hc_onnx_call *call) {
    if (hc_onnx_follows_ascend_quant(call)) return hc_onnx_ascend_layer(call);
    return hc_onnx_has_blocked_weights(call) ? hc_onnx_blocked_layer(call) : hc_onnx_layer(call);
}

static hc_status transposed_layer(hc_onnx_call *call) {
    if (hc_onnx_follows_ascend_quant(call)) return hc_onnx_ascend_layer(call);
    return hc_onnx_add_as_it_stands(call);
}

static hc_status dequantize(hc_onnx_call *call) {
    return hc_onnx_makes_blocked_weights(call) ? hc_onnx_defer(call) : hc_onnx_dequantize(call);
}

typedef hc_status translation(hc_onnx_call *call);

#define EVERY_OPSET INT64_MAX

static const struct {
    const char *type;
    translation *translate;
    int64_t until; /* the first opset that no longer needs it */
} translations[] = {
    {"Attention", early_attention, 24},
    {"Cast", cast, EVERY_OPSET},
    {"Clip", early_clip, 11},
    {"ConcatFromSequence", hc_onnx_concat_sequence, EVERY_OPSET},
    {"Constant", constant, EVERY_OPSET},
    {"ConstantOfShape", constant_of_shape, EVERY_OPSET},
    {"Conv", layer, EVERY_OPSET},
    {"ConvTranspose", transposed_layer, EVERY_OPSET},
    {"DFT", early_dft, 20},
    {"DequantizeLinear", dequantize, EVERY_OPSET},
    {"Gemm", layer, EVERY_OPSET},
    {"HammingWindow", early_hamming, 29},
    {"Hardmax", early_softmax, 13},
    {"If", hc_onnx_if, EVERY_OPSET},
    {"LogSoftmax", early_softmax, 13},
    {"Loop", hc_onnx_loop, EVERY_OPSET},
    {"MatMul", layer, EVERY_OPSET},
    {"Resize", early_resize, 11},
    {"RoiAlign", early_roi_align, 16},
    {"Scan", hc_onnx_scan, EVERY_OPSET},
    {"SequenceAt", hc_onnx_sequence_at, EVERY_OPSET},
    {"Softmax", early_softmax, 13},
    {"SplitToSequence", hc_onnx_unknown, EVERY_OPSET},
};

/* NULL unless the operator needs a function of its own in this opset. */
static translation *translation_for(const char *type, int64_t opset) {
    for (size_t i = 0; i < HC_COUNT(translations); i++)
        if (strcmp(translations[i].type, type) == 0 && opset < translations[i].until)
            return translations[i].translate;
    return NULL;
}

static hc_status translate_extension(hc_onnx_call *call) {
    const hc_onnx_extension *extension = hc_onnx_extension_for(call->node);
    if (!extension) return hc_onnx_unknown(call);

    for (size_t i = 0; i < call->attribute_count; i++)
        HC_CHECK(!call->attributes[i].t && !call->attributes[i].has_g,
                 "the attribute \"%s\" is of the wrong type",
                 hc_proto_text(call->attributes[i].name));
    call->spec.op = extension->op;
    HC_TRY(convert_attributes(call));
    return extension->translate(call);
}

hc_status hc_onnx_translate(hc_onnx_call *call) {
    if (!call->schema) return translate_extension(call);
    const char *type = hc_proto_text(call->node->op_type);
    const hc_op *composite = hc_graph_composite_find(type);
    call->spec.op = composite ? composite : hc_kernel_op_find(type);

    translation *translate = translation_for(type, call->opset);
    if (!translate && call->spec.op) translate = hc_onnx_add_as_it_stands;
    if (!translate) return hc_onnx_unknown(call);

    HC_TRY(hc_onnx_check_schema(call));
    HC_TRY(convert_attributes(call));
    return translate(call);
}
