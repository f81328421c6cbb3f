#include <stdio.h>
#include <string.h>

#include "api/mdl/source.h"

typedef struct description {
    hc_object object;
    hc_signature *signature; /* NULL until it is filled */
} description;

static void destroy_description(void *self) {
    hc_release(((description *)self)->signature);
    hc_free(self);
}

aclmdlDesc *aclmdlCreateDesc(void) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_create(&call, HC_HANDLE_MODEL_DESC,
                            hc_object_create(sizeof(description), destroy_description));
}

aclError aclmdlDestroyDesc(aclmdlDesc *modelDesc) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_MODEL_DESC, modelDesc);
}

/* Takes over the signature. */
static aclError fill(hc_call *call, aclmdlDesc *modelDesc, hc_signature *signature) {
    description *d = hc_arg(call, HC_HANDLE_MODEL_DESC, modelDesc);
    hc_release(d ? d->signature : signature);
    return HC_FINISH_SETTING(call, d->signature, signature);
}

aclError aclmdlGetDesc(aclmdlDesc *modelDesc, uint32_t modelId) {
    hc_call call = hc_call_begin(__func__);
    hc_model *model = NULL;
    HC_STEP(&call, hc_catalog_find_model(modelId, &model));
    hc_signature *signature = model ? hc_retain(model->signature) : NULL;
    hc_release(model);
    return fill(&call, modelDesc, signature);
}

static aclError fill_from_om(hc_call *call, aclmdlDesc *modelDesc, hc_om *om) {
    hc_graph *graph = NULL;
    hc_signature *signature = NULL;
    HC_STEP(call, hc_om_require_single(om));
    HC_STEP(call, hc_om_read_graph(om, 0, &graph));
    HC_STEP(call, hc_signature_create(graph, &signature));
    hc_release(graph);
    hc_release(om);
    return fill(call, modelDesc, signature);
}

aclError aclmdlGetDescFromFile(aclmdlDesc *modelDesc, const char *modelPath) {
    hc_call call = hc_call_begin(__func__);
    return fill_from_om(&call, modelDesc, hc_arg_om_file(&call, modelPath));
}

aclError aclmdlGetDescFromMem(aclmdlDesc *modelDesc, const void *model, size_t modelSize) {
    hc_call call = hc_call_begin(__func__);
    return fill_from_om(&call, modelDesc, hc_arg_om_memory(&call, model, modelSize));
}

static const hc_signature *arg_signature(hc_call *call, const aclmdlDesc *modelDesc) {
    const description *d = hc_arg(call, HC_HANDLE_MODEL_DESC, modelDesc);
    HC_EXPECT(call, d->signature, "the description is empty; fill it with aclmdlGetDesc");
    return hc_call_ok(call) ? d->signature : NULL;
}

static const hc_signature_port *arg_port(hc_call *call, const aclmdlDesc *modelDesc, hc_side side,
                                         size_t index) {
    const hc_signature *signature = arg_signature(call, modelDesc);
    HC_EXPECT(call, index < signature->counts[side], "there is no %s %zu: the model has %zu",
              hc_side_name(side), index, signature->counts[side]);
    return hc_call_ok(call) ? &signature->ports[side][index] : NULL;
}

static size_t count_of(const char *name, const aclmdlDesc *modelDesc, hc_side side) {
    hc_call call = hc_call_begin(name);
    const hc_signature *signature = arg_signature(&call, modelDesc);
    size_t count = signature ? signature->counts[side] : 0;
    hc_call_end(&call);
    return count;
}

/* A port with no name, type, format or size if the arguments are bad. */
static hc_signature_port port_of(const char *name, const aclmdlDesc *modelDesc, hc_side side,
                                 size_t index) {
    hc_call call = hc_call_begin(name);
    const hc_signature_port *port = arg_port(&call, modelDesc, side, index);
    hc_signature_port copy =
        port ? *port : (hc_signature_port){"", HC_ABSENT, ACL_FORMAT_UNDEFINED};
    hc_call_end(&call);
    return copy;
}

static size_t size_of(hc_signature_port port) {
    return hc_dense_bytes(&port.tensor);
}

static aclError get_dims(const char *name, const aclmdlDesc *modelDesc, hc_side side, size_t index,
                         aclmdlIODims *dims) {
    hc_call call = hc_call_begin(name);
    const hc_signature_port *port = arg_port(&call, modelDesc, side, index);
    HC_NOT_NULL(&call, dims);
    if (hc_call_ok(&call)) {
        *dims = (aclmdlIODims){.dimCount = (size_t)port->tensor.rank};
        snprintf(dims->name, sizeof dims->name, "%s", port->name);
        memcpy(dims->dims, port->tensor.dims, dims->dimCount * sizeof *dims->dims);
    }
    return hc_call_end(&call);
}

static aclError find_index(const char *function, const aclmdlDesc *modelDesc, hc_side side,
                           const char *name, size_t *index) {
    hc_call call = hc_call_begin(function);
    const hc_signature *signature = arg_signature(&call, modelDesc);
    HC_NOT_NULL(&call, name);
    size_t i = 0;
    while (hc_call_ok(&call) && i < signature->counts[side] &&
           strcmp(signature->ports[side][i].name, name) != 0)
        i++;
    HC_EXPECT(&call, i < signature->counts[side], "the model has no %s named \"%s\"",
              hc_side_name(side), name);
    return HC_FINISH_WITH(&call, index, i);
}

#define DEFINE_GETTERS(Side, side)                                                                 \
    size_t aclmdlGetNum##Side##s(aclmdlDesc *modelDesc) {                                          \
        return count_of(__func__, modelDesc, side);                                                \
    }                                                                                              \
    size_t aclmdlGet##Side##SizeByIndex(aclmdlDesc *modelDesc, size_t index) {                     \
        return size_of(port_of(__func__, modelDesc, side, index));                                 \
    }                                                                                              \
    const char *aclmdlGet##Side##NameByIndex(const aclmdlDesc *modelDesc, size_t index) {          \
        return port_of(__func__, modelDesc, side, index).name;                                     \
    }                                                                                              \
    aclFormat aclmdlGet##Side##Format(const aclmdlDesc *modelDesc, size_t index) {                 \
        return port_of(__func__, modelDesc, side, index).format;                                   \
    }                                                                                              \
    aclDataType aclmdlGet##Side##DataType(const aclmdlDesc *modelDesc, size_t index) {             \
        return port_of(__func__, modelDesc, side, index).tensor.dtype;                             \
    }                                                                                              \
    aclError aclmdlGet##Side##Dims(const aclmdlDesc *modelDesc, size_t index,                      \
                                   aclmdlIODims *dims) {                                           \
        return get_dims(__func__, modelDesc, side, index, dims);                                   \
    }                                                                                              \
    aclError aclmdlGet##Side##IndexByName(const aclmdlDesc *modelDesc, const char *name,           \
                                          size_t *index) {                                         \
        return find_index(__func__, modelDesc, side, name, index);                                 \
    }

DEFINE_GETTERS(Input, HC_INPUTS)
DEFINE_GETTERS(Output, HC_OUTPUTS)

aclError aclmdlGetInputDimsV2(const aclmdlDesc *modelDesc, size_t index, aclmdlIODims *dims) {
    return get_dims(__func__, modelDesc, HC_INPUTS, index, dims);
}

aclError aclmdlGetCurOutputDims(const aclmdlDesc *modelDesc, size_t index, aclmdlIODims *dims) {
    return get_dims(__func__, modelDesc, HC_OUTPUTS, index, dims);
}
