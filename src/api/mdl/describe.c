#include <stdio.h>
#include <string.h>

#include "api/mdl/description.h"
#include "api/mdl/source.h"
#include "graph/interface.h"

static void destroy_description(void *self) {
    hc_release(((hc_model_desc *)self)->signature);
    hc_free(self);
}

aclmdlDesc *aclmdlCreateDesc(void) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_create(&call, HC_HANDLE_MODEL_DESC,
                            hc_object_create(sizeof(hc_model_desc), destroy_description));
}

aclError aclmdlDestroyDesc(aclmdlDesc *modelDesc) {
    hc_call call = hc_call_begin(__func__);
    return hc_finish_destroy(&call, HC_HANDLE_MODEL_DESC, modelDesc);
}

/* Takes over the signature. */
static aclError fill(hc_call *call, aclmdlDesc *modelDesc, hc_signature *signature) {
    hc_model_desc *d = hc_arg(call, HC_HANDLE_MODEL_DESC, modelDesc);
    if (hc_call_ok(call)) {
        hc_release(d->signature);
        d->signature = signature;
    } else {
        hc_release(signature);
    }
    return hc_call_end(call);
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

/* A signature that has the port. */
static const hc_signature *arg_with_port(hc_call *call, const aclmdlDesc *modelDesc, hc_side side,
                                         size_t index) {
    const hc_signature *signature = hc_arg_signature(call, modelDesc);
    HC_EXPECT(call, index < signature->counts[side], "there is no %s %zu: the model has %zu",
              hc_side_name(side), index, signature->counts[side]);
    return hc_call_ok(call) ? signature : NULL;
}

static size_t count_of(const char *name, const aclmdlDesc *modelDesc, hc_side side) {
    hc_call call = hc_call_begin(name);
    const hc_signature *signature = hc_arg_signature(&call, modelDesc);
    size_t count = signature ? signature->counts[side] : 0;
    hc_call_end(&call);
    return count;
}

/* A port with no name, type or format if the arguments are bad. */
static hc_port port_of(const char *name, const aclmdlDesc *modelDesc, hc_side side, size_t index) {
    hc_call call = hc_call_begin(name);
    const hc_signature *signature = arg_with_port(&call, modelDesc, side, index);
    hc_port copy = {.name = "", .format = ACL_FORMAT_UNDEFINED, .dtype = ACL_DT_UNDEFINED};
    if (signature) copy = signature->ports[side][index];
    hc_call_end(&call);
    return copy;
}

static size_t size_of(const char *name, const aclmdlDesc *modelDesc, hc_side side, size_t index) {
    hc_call call = hc_call_begin(name);
    const hc_signature *signature = arg_with_port(&call, modelDesc, side, index);
    size_t size = signature ? hc_signature_size(signature, side, index) : 0;
    hc_call_end(&call);
    return size;
}

/* What ACL writes for a size that varies, and as the only dimension where the rank does. */
enum { VARYING_SIZE = -1, VARYING_RANK = -2 };

static aclError finish_with_dims(hc_call *call, const char *name, const hc_shape_range *range,
                                 aclmdlIODims *dims) {
    if (HC_NOT_NULL(call, dims) != HC_OK) return hc_call_end(call);

    if (range->rank == HC_ANY_RANK) {
        *dims = (aclmdlIODims){.dimCount = 1, .dims = {VARYING_RANK}};
    } else {
        *dims = (aclmdlIODims){.dimCount = (size_t)range->rank};
        for (int d = 0; d < range->rank; d++)
            dims->dims[d] = range->low[d] == range->high[d] ? range->low[d] : VARYING_SIZE;
    }
    snprintf(dims->name, sizeof dims->name, "%s", name);
    return hc_call_end(call);
}

/* Programs resize their pictures to the height that they read from the first getter. */
static hc_shape_range as_image(hc_shape_range raw) {
    enum { HEIGHT = 1, COMPONENTS = 3 };
    if (raw.low[HEIGHT] == raw.high[HEIGHT])
        raw.low[HEIGHT] = raw.high[HEIGHT] = raw.low[HEIGHT] / 3 * 2;
    raw.low[COMPONENTS] = raw.high[COMPONENTS] = 3;
    return raw;
}

static aclError get_dims(const char *name, const aclmdlDesc *modelDesc, hc_side side, size_t index,
                         bool is_of_buffer, aclmdlIODims *dims) {
    hc_call call = hc_call_begin(name);
    const hc_signature *signature = arg_with_port(&call, modelDesc, side, index);
    if (!signature) return hc_call_end(&call);

    const hc_port *port = &signature->ports[side][index];
    hc_shape_range range =
        side == HC_INPUTS ? port->range : *hc_signature_largest_shape(signature, side, index);
    if (port->has_chroma_rows && !is_of_buffer) range = as_image(range);
    return finish_with_dims(&call, port->name, &range, dims);
}

static aclError find_index(const char *function, const aclmdlDesc *modelDesc, hc_side side,
                           const char *name, size_t *index) {
    hc_call call = hc_call_begin(function);
    const hc_signature *signature = hc_arg_signature(&call, modelDesc);
    size_t found = 0;
    HC_NOT_NULL(&call, name);
    HC_STEP(&call, hc_ports_find(signature->ports[side], signature->counts[side],
                                 hc_side_name(side), name, &found));
    return HC_FINISH_WITH(&call, index, found);
}

#define DEFINE_GETTERS(Side, side)                                                                 \
    size_t aclmdlGetNum##Side##s(aclmdlDesc *modelDesc) {                                          \
        return count_of(__func__, modelDesc, side);                                                \
    }                                                                                              \
    size_t aclmdlGet##Side##SizeByIndex(aclmdlDesc *modelDesc, size_t index) {                     \
        return size_of(__func__, modelDesc, side, index);                                          \
    }                                                                                              \
    const char *aclmdlGet##Side##NameByIndex(const aclmdlDesc *modelDesc, size_t index) {          \
        return port_of(__func__, modelDesc, side, index).name;                                     \
    }                                                                                              \
    aclFormat aclmdlGet##Side##Format(const aclmdlDesc *modelDesc, size_t index) {                 \
        return port_of(__func__, modelDesc, side, index).format;                                   \
    }                                                                                              \
    aclDataType aclmdlGet##Side##DataType(const aclmdlDesc *modelDesc, size_t index) {             \
        return port_of(__func__, modelDesc, side, index).dtype;                                    \
    }                                                                                              \
    aclError aclmdlGet##Side##Dims(const aclmdlDesc *modelDesc, size_t index,                      \
                                   aclmdlIODims *dims) {                                           \
        return get_dims(__func__, modelDesc, side, index, false, dims);                            \
    }                                                                                              \
    aclError aclmdlGet##Side##IndexByName(const aclmdlDesc *modelDesc, const char *name,           \
                                          size_t *index) {                                         \
        return find_index(__func__, modelDesc, side, name, index);                                 \
    }

DEFINE_GETTERS(Input, HC_INPUTS)
DEFINE_GETTERS(Output, HC_OUTPUTS)

aclError aclmdlGetInputDimsV2(const aclmdlDesc *modelDesc, size_t index, aclmdlIODims *dims) {
    return get_dims(__func__, modelDesc, HC_INPUTS, index, true, dims);
}

aclError aclmdlGetCurOutputDims(const aclmdlDesc *modelDesc, size_t index, aclmdlIODims *dims) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = arg_with_port(&call, modelDesc, HC_OUTPUTS, index);
    if (!signature) return hc_call_end(&call);

    size_t gear = signature->latest_gear;
    const hc_shape_range *shape = gear == HC_NO_INDEX
                                      ? hc_signature_largest_shape(signature, HC_OUTPUTS, index)
                                      : hc_signature_gear_shape(signature, gear, HC_OUTPUTS, index);
    HC_EXPECT(&call, hc_range_is_fixed(shape),
              "the shape of output %zu varies; read it with aclmdlGetDatasetTensorDesc", index);
    return finish_with_dims(&call, signature->ports[HC_OUTPUTS][index].name, shape, dims);
}

aclError aclmdlGetInputDimsRange(const aclmdlDesc *modelDesc, size_t index,
                                 aclmdlIODimsRange *dimsRange) {
    hc_call call = hc_call_begin(__func__);
    const hc_signature *signature = arg_with_port(&call, modelDesc, HC_INPUTS, index);
    return HC_FINISH_WITH(&call, dimsRange,
                          hc_dims_range(&signature->ports[HC_INPUTS][index].range));
}
