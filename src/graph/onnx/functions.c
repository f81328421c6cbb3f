/* A model's own functions, and what depends on being inside one: opsets and attributes. */
#include <stdlib.h>
#include <string.h>

#include "graph/onnx/importer.h"

bool hc_onnx_is_standard(const char *domain) {
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static bool same_text(const char *a, const char *b) {
    return strcmp(hc_proto_text(a), hc_proto_text(b)) == 0;
}

static const char *plain_domain(const char *domain) {
    return hc_onnx_is_standard(domain) ? "" : domain;
}

/* If a domain is imported more than once, nodes bind to its highest version. */
static int64_t version_in(Hc__Onnx__OperatorSetIdProto *const *sets, size_t count,
                          const char *domain) {
    int64_t highest = 0;
    for (size_t i = 0; i < count; i++)
        if (same_text(plain_domain(sets[i]->domain), plain_domain(domain)))
            highest = HC_MAX(highest, sets[i]->version);
    return highest;
}

int64_t hc_onnx_opset(const hc_onnx_scope *scope, const char *domain) {
    const onnx_function *f = scope->function;
    const onnx_model *model = scope->importer->model;
    int64_t own = f ? version_in(f->opset_import, f->n_opset_import, domain) : 0;
    return own ? own : version_in(model->opset_import, model->n_opset_import, domain);
}

const onnx_attribute *hc_onnx_attribute(const hc_onnx_call *call, const char *name) {
    for (size_t i = 0; i < call->attribute_count; i++)
        if (same_text(call->attributes[i].name, name)) return &call->attributes[i];
    return NULL;
}

/* What the call gave for one of its function's attributes, or else the default, or NULL. */
static const onnx_attribute *argument_named(const hc_onnx_scope *scope, const char *name) {
    if (!scope->caller) return NULL;
    const onnx_attribute *given = hc_onnx_attribute(scope->caller, name);
    if (given) return given;

    const onnx_function *f = scope->function;
    for (size_t i = 0; i < f->n_attribute_proto; i++)
        if (same_text(f->attribute_proto[i]->name, name)) return f->attribute_proto[i];
    return NULL;
}

hc_status hc_onnx_gather_attributes(hc_onnx_call *call) {
    HC_REQUIRE(call->node->n_attribute <= HC_MAX_ATTRIBUTES, HC_INVALID,
               "it has more than %d attributes", HC_MAX_ATTRIBUTES);
    call->attributes =
        hc_arena_alloc(&call->scope->graph->arena, call->node->n_attribute, sizeof(onnx_attribute));
    if (!call->attributes) return HC_NO_MEMORY;

    for (size_t i = 0; i < call->node->n_attribute; i++) {
        const onnx_attribute *own = call->node->attribute[i];
        const char *reference = hc_proto_text(own->ref_attr_name);
        const onnx_attribute *source = *reference ? argument_named(call->scope, reference) : own;
        if (!source) continue;

        onnx_attribute *gathered = &call->attributes[call->attribute_count++];
        *gathered = *source;
        gathered->name = own->name;
    }
    return HC_OK;
}

static int by_identity(const void *first, const void *second) {
    const onnx_function *a = *(onnx_function *const *)first, *b = *(onnx_function *const *)second;
    int order = strcmp(hc_proto_text(a->name), hc_proto_text(b->name));
    if (!order) order = strcmp(plain_domain(a->domain), plain_domain(b->domain));
    return order ? order : strcmp(hc_proto_text(a->overload), hc_proto_text(b->overload));
}

hc_status hc_onnx_index_functions(onnx_model *model) {
    size_t longest = model->n_opset_import;
    for (size_t i = 0; i < model->n_functions; i++) {
        const onnx_function *f = model->functions[i];
        longest = HC_MAX(longest, HC_MAX(f->n_opset_import, f->n_attribute_proto));
    }
    HC_REQUIRE(longest <= HC_MAX_ATTRIBUTES, HC_INVALID,
               "the model or one of its functions has more than %d opsets or attributes",
               HC_MAX_ATTRIBUTES);

    if (model->n_functions)
        qsort(model->functions, model->n_functions, sizeof(onnx_function *), by_identity);
    for (size_t i = 1; i < model->n_functions; i++)
        HC_REQUIRE(by_identity(&model->functions[i - 1], &model->functions[i]) != 0, HC_INVALID,
                   "the function %s is defined twice", hc_proto_text(model->functions[i]->name));
    return HC_OK;
}

const onnx_function *hc_onnx_function_for(const onnx_model *model, const onnx_node *node) {
    if (!model->n_functions) return NULL;

    const onnx_function *wanted =
        &(onnx_function){.name = node->op_type, .domain = node->domain, .overload = node->overload};
    onnx_function **found = bsearch(&wanted, model->functions, model->n_functions,
                                    sizeof(onnx_function *), by_identity);
    return found ? *found : NULL;
}
