#include "ops/linear/dnn.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/log.h"
#include "ops/linear/dnn_versions.h"

/* A hash picks a set, and the least recently used entry in it gives way. */
enum { CACHE_SETS = 64, CACHE_WAYS = 8 };

typedef struct primitive {
    hc_dnn public;
    hc_dnn_problem problem;
    dnnl_primitive_t compute, reorder;
    dnnl_memory_desc_t source, plain_weights, weights, bias, destination, scratch;
} primitive;

static dnnl_engine_t engine;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static primitive *cache[CACHE_SETS][CACHE_WAYS];

static hc_status check(dnnl_status_t status) {
    HC_REQUIRE(status == dnnl_success, status == dnnl_out_of_memory ? HC_NO_MEMORY : HC_INVALID,
               "oneDNN cannot do this: %s", dnnl_status2str(status));
    return HC_OK;
}

#define DNN_TRY(call) HC_TRY(check(call))

static void destroy_primitive(void *self) {
    primitive *p = self;
    if (p->compute) dnnl_primitive_destroy(p->compute);
    if (p->reorder) dnnl_primitive_destroy(p->reorder);
    dnnl_memory_desc_t *layouts[] = {&p->source, &p->plain_weights, &p->weights,
                                     &p->bias,   &p->destination,   &p->scratch};
    for (size_t i = 0; i < HC_COUNT(layouts); i++) layout_free(layouts[i]);
    hc_free(p);
}

/* oneDNN chooses a layout that is free. */
static dnnl_status_t describe(dnnl_memory_desc_t *desc, const hc_tensor *t, bool is_free) {
    dnnl_dims_t dims = {0}, strides = {0};
    memcpy(dims, t->dims, sizeof t->dims);
    memcpy(strides, t->strides, sizeof t->strides);
    return is_free ? layout_by_tag(desc, t->rank, dims, dnnl_f32, dnnl_format_tag_any)
                   : layout_by_strides(desc, t->rank, dims, dnnl_f32, strides);
}

static hc_status describe_operands(primitive *p) {
    const hc_dnn_problem *problem = &p->problem;
    const hc_tensor *y = &problem->destination;
    DNN_TRY(describe(&p->source, &problem->source, false));
    DNN_TRY(describe(&p->plain_weights, &problem->weights, false));
    DNN_TRY(describe(&p->destination, y, false));
    DNN_TRY(describe(&p->weights, &problem->weights, problem->packs_weights));
    bool product = problem->kind == HC_DNN_PRODUCT;
    hc_tensor bias = hc_dense(ACL_FLOAT, 1, &y->dims[product ? y->rank - 1 : 1]);
    while (product && bias.rank < y->rank) bias = hc_view_insert(&bias, 0);
    return problem->has_bias ? check(describe(&p->bias, &bias, false)) : HC_OK;
}

static hc_status add_epilogue(const hc_dnn_problem *problem, dnnl_post_ops_t steps,
                              dnnl_primitive_attr_t attr) {
    static const dnnl_alg_kind_t algorithms[] = {
        [HC_RELU] = dnnl_eltwise_relu,           [HC_LEAKY_RELU] = dnnl_eltwise_relu,
        [HC_CLIP] = dnnl_eltwise_clip,           [HC_GELU] = dnnl_eltwise_gelu_erf,
        [HC_GELU_TANH] = dnnl_eltwise_gelu_tanh, [HC_SIGMOID] = dnnl_eltwise_logistic,
        [HC_TANH] = dnnl_eltwise_tanh,           [HC_SILU] = dnnl_eltwise_swish,
    };
    if (problem->scale != 1) DNN_TRY(append_scale(attr, steps, problem->scale));
    if (problem->carry != 0) DNN_TRY(append_sum(steps, problem->carry));
    if (problem->activation != HC_LINEAR)
        DNN_TRY(append_activation(steps, algorithms[problem->activation],
                                  problem->activation == HC_SILU ? 1 : problem->activation_alpha,
                                  problem->activation_beta));
    DNN_TRY(dnnl_primitive_attr_set_post_ops(attr, steps));
    return check(dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user));
}

static hc_status choose_implementation(primitive *p, dnnl_primitive_attr_t attr,
                                       dnnl_primitive_desc_t *desc) {
    const hc_window *w = &p->problem.window;
    layout source = LAYOUT(p->source), weights = LAYOUT(p->weights),
           bias = p->problem.has_bias ? LAYOUT(p->bias) : NULL,
           destination = LAYOUT(p->destination);
    dnnl_dims_t strides = {0}, gaps = {0}, lead = {0}, trail = {0};
    for (int d = 0; d < w->rank; d++) {
        strides[d] = w->stride[d];
        gaps[d] = w->dilation[d] - 1;
        lead[d] = w->lead[d];
        trail[d] = w->trail[d];
    }
    if (p->problem.kind == HC_DNN_PRODUCT)
        return check(choose_product(desc, engine, source, weights, bias, destination, attr));
    if (p->problem.kind == HC_DNN_CONVOLUTION)
        return check(choose_convolution(desc, engine, dnnl_forward_inference,
                                        dnnl_convolution_direct, source, weights, bias, destination,
                                        strides, gaps, lead, trail, attr));
    return check(choose_deconvolution(desc, engine, dnnl_forward_inference,
                                      dnnl_deconvolution_direct, source, weights, bias, destination,
                                      strides, gaps, lead, trail, attr));
}

static hc_status instantiate(primitive *p, const_dnnl_primitive_desc_t desc) {
    const char *name;
    DNN_TRY(dnnl_primitive_desc_query(desc, dnnl_query_impl_info_str, 0, (void *)&name));
    hc_log(ACL_DEBUG, "oneDNN uses %s for %s by %s", name, HC_SHAPE(&p->problem.source),
           HC_SHAPE(&p->problem.weights));
    DNN_TRY(
        layout_replace(&p->weights, dnnl_primitive_desc_query_md(desc, dnnl_query_weights_md, 0)));
    DNN_TRY(layout_replace(&p->scratch,
                           dnnl_primitive_desc_query_md(desc, dnnl_query_scratchpad_md, 0)));
    p->public.is_reference = strncmp(name, "ref", 3) == 0;
    p->public.packed_form =
        layout_hash(LAYOUT(p->weights), layout_hash(LAYOUT(p->plain_weights), 0));
    p->public.packed_size = dnnl_memory_desc_get_size(LAYOUT(p->weights));
    p->public.scratch_size = dnnl_memory_desc_get_size(LAYOUT(p->scratch));
    DNN_TRY(dnnl_primitive_create(&p->compute, desc));
    if (!p->problem.packs_weights) return HC_OK;
    dnnl_primitive_desc_t reorder;
    DNN_TRY(dnnl_reorder_primitive_desc_create(&reorder, LAYOUT(p->plain_weights), engine,
                                               LAYOUT(p->weights), engine, NULL));
    hc_status status = check(dnnl_primitive_create(&p->reorder, reorder));
    dnnl_primitive_desc_destroy(reorder);
    return status;
}

static hc_status build(primitive *p) {
    dnnl_primitive_attr_t attr = NULL;
    dnnl_post_ops_t steps = NULL;
    dnnl_primitive_desc_t desc = NULL;
    int threads = hc_team_enter((int)p->problem.threads);
    hc_status status = describe_operands(p);
    if (status == HC_OK) status = check(dnnl_primitive_attr_create(&attr));
    if (status == HC_OK) status = check(dnnl_post_ops_create(&steps));
    if (status == HC_OK) status = add_epilogue(&p->problem, steps, attr);
    if (status == HC_OK) status = choose_implementation(p, attr, &desc);
    if (status == HC_OK) status = instantiate(p, desc);
    hc_team_leave(threads);
    if (desc) dnnl_primitive_desc_destroy(desc);
    if (steps) dnnl_post_ops_destroy(steps);
    if (attr) dnnl_primitive_attr_destroy(attr);
    return status;
}

static hc_status start_engine(void) {
#ifdef __aarch64__
    /* There, oneDNN would leave a map of its code in /tmp after every run. */
    if (!getenv("ONEDNN_JIT_PROFILE") && !getenv("DNNL_JIT_PROFILE"))
        dnnl_set_jit_profiling_flags(DNNL_JIT_PROFILE_NONE);
#endif
    DNN_TRY(dnnl_engine_create(&engine, dnnl_cpu, 0));
    return HC_OK;
}

static hc_status get_locked(const hc_dnn_problem *problem, hc_dnn **dnn) {
    if (!engine) HC_TRY(start_engine());
    primitive **set = cache[XXH3_64bits(problem, sizeof *problem) % CACHE_SETS], *found = NULL;
    size_t way = 0;
    for (; way < CACHE_WAYS && !found; way++)
        if (set[way] &&
            memcmp((const void *)&set[way]->problem, (const void *)problem, sizeof *problem) == 0)
            found = set[way];
    if (!found) {
        found = hc_object_create(sizeof *found, destroy_primitive);
        if (!found) return HC_NO_MEMORY;
        found->problem = *problem;
        hc_status status = build(found);
        hc_release(status == HC_OK ? set[CACHE_WAYS - 1] : found);
        HC_TRY(status);
    }
    memmove(set + 1, set, (way - 1) * sizeof(primitive *));
    set[0] = found;
    *dnn = hc_retain(found);
    return HC_OK;
}

const char *hc_dnn_version(void) {
    static _Thread_local char text[40];
    const dnnl_version_t *version = dnnl_version();
    snprintf(text, sizeof text, "%d.%d.%d", version->major, version->minor, version->patch);
    return text;
}

hc_status hc_dnn_get(const hc_dnn_problem *problem, hc_dnn **dnn) {
    pthread_mutex_lock(&cache_lock);
    hc_status status = get_locked(problem, dnn);
    pthread_mutex_unlock(&cache_lock);
    return status;
}

typedef struct binding {
    int role;
    layout desc;
    const void *data; /* NULL to leave it out */
} binding;

/* The wrappers are made for each call, so that one primitive can run on many threads at once. */
static hc_status execute(const primitive *p, dnnl_primitive_t what, const binding *bindings,
                         size_t count) {
    dnnl_exec_arg_t args[5];
    int bound = 0, threads = hc_team_enter((int)p->problem.threads);
    dnnl_stream_t stream = NULL;
    dnnl_status_t status = dnnl_stream_create(&stream, engine, dnnl_stream_in_order);
    for (const binding *b = bindings; b < bindings + count && status == dnnl_success; b++) {
        if (!b->data) continue;
        args[bound].arg = b->role;
        status = dnnl_memory_create(&args[bound].memory, b->desc, engine, (void *)b->data);
        bound += status == dnnl_success;
    }
    if (status == dnnl_success) status = dnnl_primitive_execute(what, stream, bound, args);
    while (bound > 0) dnnl_memory_destroy(args[--bound].memory);
    if (stream) dnnl_stream_destroy(stream);
    hc_team_leave(threads);
    return check(status);
}

hc_status hc_dnn_pack(const hc_dnn *dnn, const void *weights, void *packed) {
    const primitive *p = (const primitive *)dnn;
    binding bindings[] = {{DNNL_ARG_FROM, LAYOUT(p->plain_weights), weights},
                          {DNNL_ARG_TO, LAYOUT(p->weights), packed}};
    return execute(p, p->reorder, bindings, HC_COUNT(bindings));
}

hc_status hc_dnn_run(const hc_dnn *dnn, const void *source, const void *weights, const void *bias,
                     void *destination, void *scratch) {
    const primitive *p = (const primitive *)dnn;
    binding bindings[] = {
        {DNNL_ARG_SRC, LAYOUT(p->source), source},
        {DNNL_ARG_WEIGHTS, LAYOUT(p->weights), weights},
        {DNNL_ARG_BIAS, LAYOUT(p->bias), p->problem.has_bias ? bias : NULL},
        {DNNL_ARG_DST, LAYOUT(p->destination), destination},
        {DNNL_ARG_SCRATCHPAD, LAYOUT(p->scratch), dnn->scratch_size ? scratch : NULL},
    };
    return execute(p, p->compute, bindings, HC_COUNT(bindings));
}
