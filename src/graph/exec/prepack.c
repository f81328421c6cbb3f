#include "graph/exec/prepack.h"

#include "graph/types.h"
#include "ops/linear/matmul.h"

/* A thinner product has a packing of another kind. */
enum { LEAST_COLUMNS = 16 };

static int column_axis_of(const hc_node *product) {
    return hc_attr_int(product->attrs, "transB", 0) ? 0 : 1;
}

/* The composite, which an open node has, is only the kernel when its operands are floats. */
static bool is_gemm(const hc_node *node) {
    return node->op == &hc_op_Gemm || node->op == &hc_composite_Gemm;
}

static bool suits(const hc_node *node, const hc_dtype *types) {
    if (node->op != &hc_op_MatMul && !is_gemm(node)) return false;
    const hc_graph_value *weights = node->inputs[HC_WEIGHTS];
    const hc_tensor *w = &weights->tensor;
    if (!hc_is_constant(weights) || weights->uses != 1 || w->rank != 2) return false;

    bool is_of_one_type = types[node->inputs[HC_SOURCE]->index] == w->dtype;
    return is_of_one_type && hc_dtype_in(w->dtype, HC_NARROW_FLOATS) &&
           w->dims[column_axis_of(node)] >= LEAST_COLUMNS &&
           hc_dense_bytes(w) >= HC_SHARED_WEIGHT_SIZE;
}

/* By a product of one row. Gives a reference. */
static hc_status pack(const hc_node *node, hc_weight_store *store, const hc_bytes *file,
                      hc_weight **packed) {
    const hc_graph_value *weights = node->inputs[HC_WEIGHTS];
    int column_axis = column_axis_of(node);
    const int64_t *depth = &weights->tensor.dims[1 - column_axis];
    hc_tensor factors[] = {hc_dense(weights->tensor.dtype, 1, depth), weights->tensor};

    hc_kernel *k;
    HC_TRY(hc_kernel_create(&hc_op_MatMul, HC_ATTRS(HC_INT("transB", column_axis == 0)), factors,
                            HC_COUNT(factors), 1, &k));
    k->may_pack = true;
    hc_status status = hc_kernel_plan(k);
    hc_upload upload = {.size = k->packing.size, .constant = weights, .packer = k};
    if (status == HC_OK) status = hc_weight_store_get(store, &upload, file, packed);
    hc_release(k);
    return status;
}

static hc_status rewrite(hc_graph *graph, hc_node *node, hc_weight *packed) {
    hc_graph_value *weights = node->inputs[HC_WEIGHTS];
    int column_axis = column_axis_of(node);
    int64_t columns = weights->tensor.dims[column_axis];
    int64_t depth = weights->tensor.dims[1 - column_axis];
    HC_TRY(hc_graph_keep(graph, packed));
    HC_TRY(hc_attrs_merge(&graph->arena, node->attrs,
                          HC_ATTRS(HC_INT("transB", 0), HC_INT("columns", columns)), &node->attrs));

    int64_t packed_columns = (int64_t)(packed->size / sizeof(float)) / depth;
    weights->tensor = hc_dense(ACL_FLOAT, 2, (int64_t[]){depth, packed_columns});
    weights->tensor.data = hc_place_data(packed->place);
    weights->digest = packed->digest;
    node->op = is_gemm(node) ? &hc_op_PackedGemm : &hc_op_PackedMatMul;
    return HC_OK;
}

static hc_status prepack_nodes(hc_graph *graph, const hc_dtype *types, hc_weight_store *store,
                               const hc_bytes *file) {
    HC_FOREACH (node, &graph->nodes) {
        if (!suits(*node, types)) continue;
        hc_weight *packed;
        HC_TRY(pack(*node, store, file, &packed));
        hc_status status = rewrite(graph, *node, packed);
        hc_release(packed);
        HC_TRY(status);
    }
    return HC_OK;
}

hc_status hc_prepack(hc_graph *graph, hc_weight_store *store, const hc_bytes *file) {
    if (!hc_graph_optimizes(graph, HC_OPTIMIZE_PACKING) || graph->allows_bfloat16) return HC_OK;

    hc_dtype *types;
    HC_TRY(hc_infer_types(graph, &types));
    hc_status status = prepack_nodes(graph, types, store, file);
    hc_free(types);
    return status;
}
