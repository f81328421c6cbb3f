/* One set of names for the calls that differ between oneDNN 2 and 3. A memory descriptor is a
 * structure in 2, and a handle in 3. LAYOUT gives either as a `layout`, which is what calls take.
 */
#pragma once

#include <dnnl.h>
#include <xxhash.h>

#if DNNL_VERSION_MAJOR == 3

typedef const_dnnl_memory_desc_t layout;
#define LAYOUT(desc) (desc)
#define layout_by_tag dnnl_memory_desc_create_with_tag
#define layout_by_strides dnnl_memory_desc_create_with_strides
#define append_sum(steps, scale) dnnl_post_ops_append_sum(steps, scale, 0, dnnl_data_type_undef)
#define append_activation dnnl_post_ops_append_eltwise
#define append_scale(attr, steps, scale) append_activation(steps, dnnl_eltwise_linear, scale, 0)
#define choose_product dnnl_matmul_primitive_desc_create
#define choose_convolution dnnl_convolution_forward_primitive_desc_create
#define choose_deconvolution dnnl_deconvolution_forward_primitive_desc_create

static inline void layout_free(dnnl_memory_desc_t *desc) {
    if (*desc) dnnl_memory_desc_destroy(*desc);
    *desc = NULL;
}

static inline dnnl_status_t layout_replace(dnnl_memory_desc_t *desc, layout with) {
    layout_free(desc);
    return dnnl_memory_desc_clone(desc, with);
}

static inline uint64_t layout_hash(layout desc, uint64_t hash) {
    static const dnnl_query_t parts[][2] = {
        {dnnl_query_ndims_s32, dnnl_query_dims},
        {dnnl_query_ndims_s32, dnnl_query_padded_dims},
        {dnnl_query_ndims_s32, dnnl_query_strides},
        {dnnl_query_inner_nblks_s32, dnnl_query_inner_blks},
        {dnnl_query_inner_nblks_s32, dnnl_query_inner_idxs},
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        int32_t count;
        const dnnl_dims_t *values;
        if (dnnl_memory_desc_query(desc, parts[i][0], &count) == dnnl_success &&
            dnnl_memory_desc_query(desc, parts[i][1], (void *)&values) == dnnl_success)
            hash = XXH3_64bits_withSeed(*values, (size_t)count * sizeof **values, hash);
    }
    return hash;
}

#elif DNNL_VERSION_MAJOR == 2

typedef const dnnl_memory_desc_t *layout;
#define LAYOUT(desc) (&(desc))
#define layout_by_tag dnnl_memory_desc_init_by_tag
#define layout_by_strides dnnl_memory_desc_init_by_strides
#define layout_free(desc) (void)(desc)
#define layout_replace(desc, with) (*(desc) = *(with), dnnl_success)
#define layout_hash(desc, hash) XXH3_64bits_withSeed(desc, sizeof *(desc), hash)
#define append_sum dnnl_post_ops_append_sum
#define append_activation(steps, ...) dnnl_post_ops_append_eltwise(steps, 1, __VA_ARGS__)
#define append_scale(attr, steps, scale) dnnl_primitive_attr_set_output_scales(attr, 1, 0, &(scale))

static inline dnnl_status_t choose_product(dnnl_primitive_desc_t *desc, dnnl_engine_t on,
                                           layout source, layout weights, layout bias,
                                           layout destination, const_dnnl_primitive_attr_t attr) {
    dnnl_matmul_desc_t op;
    dnnl_status_t status = dnnl_matmul_desc_init(&op, source, weights, bias, destination);
    return status == dnnl_success ? dnnl_primitive_desc_create(desc, &op, attr, on, NULL) : status;
}

static inline dnnl_status_t choose_convolution(dnnl_primitive_desc_t *desc, dnnl_engine_t on,
                                               dnnl_prop_kind_t purpose, dnnl_alg_kind_t algorithm,
                                               layout source, layout weights, layout bias,
                                               layout destination, const dnnl_dims_t strides,
                                               const dnnl_dims_t gaps, const dnnl_dims_t lead,
                                               const dnnl_dims_t trail,
                                               const_dnnl_primitive_attr_t attr) {
    dnnl_convolution_desc_t op;
    dnnl_status_t status = (algorithm == dnnl_deconvolution_direct
                                ? dnnl_dilated_deconvolution_forward_desc_init
                                : dnnl_dilated_convolution_forward_desc_init)(
        &op, purpose, algorithm, source, weights, bias, destination, strides, gaps, lead, trail);
    return status == dnnl_success ? dnnl_primitive_desc_create(desc, &op, attr, on, NULL) : status;
}

#define choose_deconvolution choose_convolution

#else
#error "hostcann needs oneDNN 2.x or 3.x (Debian: libdnnl-dev)"
#endif
