/* Translating ONNX nodes. Most are the composite or the table operator of the same name, and those
 * with tensors or graphs as attributes, or whose meaning changed between opsets, have a function.
 */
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
    for (size_t i = 0; i < count && text && strlen(text) < LONGEST_TEXT; i++)
        text = hc_arena_printf(arena, "%s%s%.*s", text, i ? "," : "",
                               (int)HC_MIN(strings[i].len, LONGEST_TEXT),
                               strings[i].len ? (char *)strings[i].data : "");
    return text;
}

static bool names_a_type(const char *name) {
    return strcmp(name, "to") == 0 || strcmp(name, "dtype") == 0 ||
           strcmp(name, "output_dtype") == 0 || strcmp(name, "precision") == 0;
}

static hc_status convert_attribute(hc_arena *arena, onnx_attribute *from, hc_attr *to) {
    const char *name = hc_proto_text(from->name);
    bool single = from->type <= STRING_ATTRIBUTE;
    if (from->type == INT_ATTRIBUTE && names_a_type(name)) {
        hc_dtype dtype;
        HC_TRY(hc_onnx_dtype(from->i, &dtype));
        from->i = dtype;
    }
    if (from->type == INT_ATTRIBUTE || from->type == INTS_ATTRIBUTE) {
        *to = HC_INTS(name, single ? &from->i : from->ints, single ? 1 : from->n_ints);
        return HC_OK;
    }
    if (from->type == STRING_ATTRIBUTE || from->type == STRINGS_ATTRIBUTE) {
        *to = HC_STRING(name, single ? join_strings(arena, &from->s, 1)
                                     : join_strings(arena, from->strings, from->n_strings));
        return to->data ? HC_OK : HC_NO_MEMORY;
    }
    HC_REQUIRE(from->type == FLOAT_ATTRIBUTE || from->type == FLOATS_ATTRIBUTE, HC_UNSUPPORTED,
               "the attribute \"%s\" is of type %d, which is not supported", name, from->type);
    size_t count = single ? 1 : from->n_floats;
    double *reals = hc_arena_alloc(arena, count, sizeof *reals);
    if (!reals) return HC_NO_MEMORY;
    for (size_t i = 0; i < count; i++) reals[i] = single ? from->f : from->floats[i];
    *to = (hc_attr){name, HC_ATTR_REALS, count, reals};
    return HC_OK;
}

static hc_status convert_attributes(hc_onnx_call *call) {
    hc_arena *arena = &call->scope->graph->arena;
    hc_attr *items = hc_arena_alloc(arena, call->attribute_count, sizeof *items);
    if (!items) return HC_NO_MEMORY;
    call->spec.attrs = (hc_attrs){0, items};
    for (onnx_attribute *a = call->attributes; a < call->attributes + call->attribute_count; a++) {
        bool is_unset =
            a->type == INT_ATTRIBUTE && a->i == 0 && names_a_type(hc_proto_text(a->name));
        if (!a->t && !a->has_g && !is_unset)
            HC_TRY(convert_attribute(arena, a, &items[call->spec.attrs.count++]));
    }
    return HC_OK;
}

static hc_status add_as_it_stands(hc_onnx_call *call) {
    return hc_graph_add_part(call->scope->graph, &call->spec, call->outputs);
}

static hc_status add_with_defaults(hc_onnx_call *call, hc_attrs defaults) {
    HC_TRY(
        hc_attrs_merge(&call->scope->graph->arena, defaults, call->spec.attrs, &call->spec.attrs));
    return add_as_it_stands(call);
}

static hc_status constant(hc_onnx_call *call) {
    const onnx_attribute *source = call->attributes;
    const hc_attr *a = call->spec.attrs.items;
    HC_REQUIRE(call->attribute_count == 1 &&
                   (source->t || (call->spec.attrs.count && a->kind != HC_ATTR_STRING)),
               HC_UNSUPPORTED, "it must have one numeric value");
    if (source->t) return hc_onnx_constant(call->scope, source->t, call->spec.name, call->outputs);
    bool is_list = source->type >= FLOATS_ATTRIBUTE;
    const void *data = a->kind == HC_ATTR_INTS ? a->data : is_list ? source->floats : &source->f;
    return hc_graph_add_value(call->scope->graph, call->spec.name,
                              a->kind == HC_ATTR_INTS ? ACL_INT64 : ACL_FLOAT, is_list,
                              &(int64_t){(int64_t)a->count}, a->count ? data : (const void *)source,
                              call->outputs);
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

/* Its other attributes are for 8-bit floats. */
static hc_status cast(hc_onnx_call *call) {
    const hc_attr *to = hc_attr_find(call->spec.attrs, "to");
    call->spec.attrs = (hc_attrs){to != NULL, to};
    return add_as_it_stands(call);
}

static hc_status flattening(hc_onnx_call *call) {
    return add_with_defaults(call, HC_ATTRS(HC_INT("axis", 1), HC_INT("through_last", 1)));
}

/* Later versions pad a mask that has one column for many keys. */
static hc_status early_attention(hc_onnx_call *call) {
    return add_with_defaults(call, HC_ATTRS(HC_INT("broadcasts_keys", 1)));
}

/* Its bounds were float32 attributes, whatever the input's type. */
static hc_status early_clip(hc_onnx_call *call) {
    return add_with_defaults(call, HC_ATTRS(HC_REAL("min", -FLT_MAX), HC_REAL("max", FLT_MAX)));
}

static hc_status early_resize(hc_onnx_call *call) {
    call->spec.op = &hc_composite_Upsample;
    return add_as_it_stands(call);
}

static hc_status early_roi_align(hc_onnx_call *call) {
    return add_with_defaults(
        call, HC_ATTRS(HC_STRING("coordinate_transformation_mode", "output_half_pixel")));
}

static hc_status early_dft(hc_onnx_call *call) {
    return add_with_defaults(call, HC_ATTRS(HC_INT("axis", 1)));
}

static const struct special {
    const char *type;
    hc_status (*translate)(hc_onnx_call *call);
    int64_t until; /* the first opset that no longer needs it, or 0 */
} specials[] = {
    {"Attention", early_attention, 24},
    {"Cast", cast},
    {"Clip", early_clip, 11},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"DFT", early_dft, 20},
    {"Hardmax", flattening, 13},
    {"If", hc_onnx_if},
    {"LogSoftmax", flattening, 13},
    {"Loop", hc_onnx_loop},
    {"Resize", early_resize, 11},
    {"RoiAlign", early_roi_align, 16},
    {"Scan", hc_onnx_scan},
    {"Softmax", flattening, 13},
    {"SequenceAt", hc_onnx_sequence_at},
    {"ConcatFromSequence", hc_onnx_concat_sequence},
    {"SplitToSequence", hc_onnx_unknown},
};

hc_status hc_onnx_unknown(hc_onnx_call *call) {
    const char *domain = hc_onnx_is_standard(call->node->domain) ? "ai.onnx" : call->node->domain;
    const char *type = hc_arena_printf(&call->scope->graph->arena, "%s::%lld::%s", domain,
                                       (long long)call->opset, hc_proto_text(call->node->op_type));
    if (!type) return HC_NO_MEMORY;
    /* These are for whatever reads a SplitToSequence. */
    int64_t axis = hc_attr_int(call->spec.attrs, "axis", 0),
            keeps = hc_attr_int(call->spec.attrs, "keepdims", 1);
    call->spec.op = &hc_composite_Unknown;
    call->spec.attrs = HC_NO_ATTRS;
    return add_with_defaults(
        call, HC_ATTRS(HC_STRING("type", type), HC_INT("axis", axis), HC_INT("keepdims", keeps)));
}

hc_status hc_onnx_translate(hc_onnx_call *call) {
    const char *type = hc_proto_text(call->node->op_type);
    const hc_op *composite = hc_graph_composite_find(type);
    hc_status (*translate)(hc_onnx_call *) = NULL;
    call->spec.op = composite ? composite : hc_kernel_op_find(type);
    for (const struct special *s = specials; s < specials + HC_COUNT(specials); s++)
        if (strcmp(s->type, type) == 0 && (!s->until || call->opset < s->until))
            translate = s->translate;
    if (!call->schema || (!call->spec.op && !translate)) return hc_onnx_unknown(call);
    HC_TRY(hc_onnx_check_schema(call));
    HC_TRY(convert_attributes(call));
    return translate ? translate(call) : add_as_it_stands(call);
}
