#include "aclop/model.h"

#include <string.h>

#include "aclop/compile.h"

typedef struct model {
    hc_aclop_call declared;
    hc_arena arena;
} model;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HC_VECTOR(model) models;

/* ---- Matching. Each failure says what differs. ---- */

static bool dim_fits(const hc_aclop_tensor *declared, int axis, int64_t size) {
    if (declared->view.dims[axis] != HC_UNKNOWN_DIM) return size == declared->view.dims[axis];
    if (!declared->ranges || size == HC_UNKNOWN_DIM) return true;
    int64_t least = declared->ranges[axis][0], most = declared->ranges[axis][1];
    return size >= least && (size <= most || most == HC_UNKNOWN_DIM);
}

static bool shape_fits(const hc_aclop_tensor *declared, const hc_tensor *given) {
    if (declared->view.rank == 1 && declared->view.dims[0] == HC_UNKNOWN_RANK_DIM) return true;
    bool fits = declared->view.rank == given->rank;
    for (int d = 0; fits && d < given->rank; d++) fits = dim_fits(declared, d, given->dims[d]);
    return fits;
}

static hc_status match_tensor(const hc_aclop_tensor *declared, const hc_aclop_tensor *given) {
    const hc_tensor *view = &declared->view;
    HC_CHECK(view->dtype == given->view.dtype, "its type is %s", hc_dtype_name(view->dtype));
    if (!hc_present(view)) return HC_OK;

    HC_CHECK(declared->format == given->format, "its format is %d", declared->format);
    HC_CHECK(shape_fits(declared, &given->view), "its shape is %s%s", HC_SHAPE(view),
             declared->ranges ? ", within a range" : "");
    if (!view->data) return HC_OK;
    HC_CHECK(given->view.data && memcmp(view->data, given->view.data, hc_dense_bytes(view)) == 0,
             "it is a constant, which aclSetTensorConst must repeat");
    return HC_OK;
}

static hc_status match_tensors(const hc_aclop_tensor *declared, const hc_aclop_tensor *given,
                               int count, const char *side) {
    for (int i = 0; i < count; i++)
        if (match_tensor(&declared[i], &given[i]) != HC_OK)
            return hc_fail_within(HC_INVALID, "%s %d", side, i);
    return HC_OK;
}

static bool attrs_are_equal(const hc_attr *a, const hc_attr *b) {
    if (!b || a->kind != b->kind || a->count != b->count) return false;
    if (a->kind == HC_ATTR_STRING) return strcmp(a->data, b->data) == 0;
    return memcmp(a->data, b->data, a->count * sizeof(int64_t)) == 0;
}

static hc_status match_attrs(hc_attrs these, hc_attrs those) {
    for (size_t i = 0; i < these.count; i++) {
        const hc_attr *attr = &these.items[i];
        HC_CHECK(attrs_are_equal(attr, hc_attr_find(those, attr->name)),
                 "the attribute \"%s\" differs", attr->name);
    }
    return HC_OK;
}

static hc_status match(const hc_aclop_call *declared, const hc_aclop_call *call) {
    HC_CHECK(declared->input_count == call->input_count &&
                 declared->output_count == call->output_count,
             "it has %d inputs and %d outputs", declared->input_count, declared->output_count);
    HC_TRY(match_tensors(declared->inputs, call->inputs, call->input_count, "input"));
    HC_TRY(match_tensors(declared->outputs, call->outputs, call->output_count, "output"));
    HC_TRY(match_attrs(declared->attrs, call->attrs));
    return match_attrs(call->attrs, declared->attrs);
}

static hc_status find_locked(const hc_aclop_call *call) {
    bool has_the_type = false;
    HC_FOREACH (m, &models) {
        if (strcmp(m->declared.type, call->type) != 0) continue;
        if (match(&m->declared, call) == HC_OK) return HC_OK;
        has_the_type = true;
    }

    if (has_the_type) return hc_fail_within(HC_UNKNOWN_OPERATOR, "no model fits. In the last one");
    return hc_fail(HC_UNKNOWN_OPERATOR, "it has no model; make one with atc --singleop and call "
                                        "aclopSetModelDir, or call aclopCompile");
}

hc_status hc_aclop_model_require(const hc_aclop_call *call) {
    pthread_mutex_lock(&lock);
    hc_status status = find_locked(call);
    pthread_mutex_unlock(&lock);
    if (status != HC_OK) hc_aclop_explain(call);
    return status;
}

/* ---- Declaring ---- */

static bool is_fixed(const hc_aclop_type *type, const hc_aclop_call *call) {
    for (int i = 0; i < call->input_count; i++) {
        const hc_aclop_tensor *input = &call->inputs[i];
        if (!hc_aclop_shape_is_known(input) || hc_aclop_needs_value(type, call, i)) return false;
    }
    return true;
}

hc_status hc_aclop_model_check(const hc_aclop_call *declared) {
    const hc_aclop_type *type;
    HC_TRY(hc_aclop_type_find(declared->type, &type));

    hc_aclop_compiled *compiled = NULL;
    hc_status status = hc_aclop_type_check(type, declared);
    if (status == HC_OK && is_fixed(type, declared))
        status = hc_aclop_compile(type, declared, &compiled);
    hc_release(compiled);
    if (status != HC_OK) hc_aclop_explain(declared);
    return status;
}

/* Ranges are not compared, so a declaration with an unknown shape counts as new. */
static bool is_new_locked(const hc_aclop_call *declared) {
    for (int i = 0; i < declared->input_count; i++)
        if (!hc_aclop_shape_is_known(&declared->inputs[i])) return true;
    return find_locked(declared) != HC_OK;
}

hc_status hc_aclop_model_add(const hc_aclop_call *declared, hc_arena *arena) {
    hc_status status = hc_aclop_model_check(declared);
    pthread_mutex_lock(&lock);
    bool keeps = status == HC_OK && is_new_locked(declared);
    if (keeps) status = HC_PUSH(&models, ((model){.declared = *declared, .arena = *arena}));
    pthread_mutex_unlock(&lock);

    if (!keeps || status != HC_OK) hc_arena_free(arena);
    return status;
}
