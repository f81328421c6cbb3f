/* Softmax and normalisation. */
#include "aclnn/builder.h"

void hc_translate_softmax(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_FLOATS);
    hc_emit(b, b->op->word, HC_ATTRS(HC_INT("axis", hc_in_axis(b, "dim", x.rank))), HC_TENSORS(x),
            hc_out(b, "out"));
}

void hc_translate_cross_entropy(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "features", HC_FLOATS), labels = hc_in_of(b, "labels", HC_FLOATS);
    HC_ENSURE(b, x.rank == 2 && hc_broadcasts_to(&labels, &x),
              "features must be a matrix, and labels must fit it");
    hc_tensor fresh = HC_NEW_OF(hc_working_dtype(x.dtype));
    hc_tensor logs = hc_emit(b, "LogSoftmax", HC_NO_ATTRS, HC_TENSORS(x), fresh);
    hc_tensor terms = hc_emit(b, "Mul", HC_NO_ATTRS, HC_TENSORS(logs, labels), fresh);
    hc_tensor sums = hc_emit(b, "ReduceSum", HC_ATTRS(HC_INT("axes", 1), HC_INT("keepdims", 0)),
                             HC_TENSORS(terms), fresh);
    hc_emit(b, "Neg", HC_NO_ATTRS, HC_TENSORS(sums), hc_out(b, "loss"));
    hc_tensor chances = hc_emit(b, "Exp", HC_NO_ATTRS, HC_TENSORS(logs), terms);
    hc_emit(b, "Sub", HC_NO_ATTRS, HC_TENSORS(chances, labels), hc_out(b, "backprop"));
}

static hc_tensor as_bytes(hc_tensor t) {
    hc_tensor bytes = hc_dense(ACL_UINT8, 1, &(int64_t){(int64_t)hc_dense_bytes(&t)});
    bytes.data = t.data;
    return bytes;
}

/* Clients disagree on the rank of a statistic, and ggml does not even align its. An empty one
 * is not wanted. */
static void store_statistic(hc_builder *b, hc_tensor values, const char *name) {
    hc_tensor target = hc_out_of(b, name, HC_FLOATS);
    if (!hc_present(&target) || hc_elements(&target) == 0) return;
    HC_ENSURE(b, hc_elements(&target) == hc_elements(&values), "%s must have %lld elements", name,
              (long long)hc_elements(&values));
    values = hc_reshape(b, hc_as(b, values, target.dtype), target.rank, target.dims);
    bool by_bytes = hc_is_dense(&target) && hc_is_dense(&values);
    hc_copy(b, by_bytes ? as_bytes(values) : values, by_bytes ? as_bytes(target) : target);
}

static hc_tensor normalize_rows(hc_builder *b, bool centred, hc_tensors inputs, int axis,
                                hc_tensor target) {
    const hc_tensor *x = inputs.items;
    if (!HC_DEMAND(b, hc_extent(x, axis, x->rank) > 0, "the rows to normalise are empty"))
        return HC_ABSENT;
    hc_tensor results[] = {target, HC_NEW, HC_NEW};
    hc_emit_all(b, centred ? "LayerNormalization" : "RMSNormalization",
                HC_ATTRS(HC_INT("axis", axis), HC_REAL("epsilon", hc_in_real(b, "eps", 0))), inputs,
                results, 2 + centred);
    if (centred) store_statistic(b, results[1], "meanOut");
    store_statistic(b, results[1 + centred], "rstdOut");
    return results[0];
}

void hc_translate_layer_norm(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_FLOATS);
    hc_ints shape = hc_in_ints(b, "normalizedShape");
    bool fits = shape.count >= 1 && shape.count <= (size_t)x.rank;
    for (size_t i = 0; fits && i < shape.count; i++)
        fits = shape.values[i] == x.dims[(size_t)x.rank - shape.count + i];
    HC_ENSURE(b, fits, "normalizedShape must be the last axes of self");
    normalize_rows(b, true, HC_TENSORS(x, hc_in(b, "weight"), hc_in(b, "bias")),
                   x.rank - (int)shape.count, hc_out(b, "out"));
}

void hc_translate_rms_norm(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_FLOATS), other = hc_in_of(b, "other", HC_FLOATS);
    hc_tensor gamma = hc_in_of(b, "gamma", HC_FLOATS), sum = hc_out_of(b, "sumOut", HC_FLOATS);
    /* Leading 1s in gamma do not widen the rows. */
    while (gamma.rank > 1 && gamma.dims[0] == 1) gamma = hc_view_remove(&gamma, 0);
    HC_ENSURE(b, gamma.rank >= 1 && gamma.rank <= x.rank, "gamma must be the last axes of self");
    if (hc_present(&other)) {
        hc_dtype working = hc_working_dtype(x.dtype);
        x = hc_emit(b, "Add", HC_NO_ATTRS, HC_TENSORS(x, other),
                    sum.dtype == working ? sum : HC_NEW_OF(working));
        if (sum.dtype != working) hc_copy(b, x, sum);
    }
    if (hc_building(b))
        normalize_rows(b, false, HC_TENSORS(x, gamma), x.rank - gamma.rank, hc_out(b, "out"));
}

static hc_tensor per_channel(hc_builder *b, const char *name, int64_t channels, double fallback) {
    hc_tensor t = hc_in_of(b, name, HC_FLOATS), shape = hc_dense(ACL_FLOAT, 1, &channels);
    if (!hc_present(&t)) {
        t = hc_number(b, fallback);
        return hc_view_broadcast(&t, &shape);
    }
    (void)HC_DEMAND(b, hc_same_shape(&t, &shape), "%s must be %s", name, HC_SHAPE(&shape));
    return t;
}

void hc_translate_group_norm(hc_builder *b) {
    hc_tensor x = hc_in_of(b, "self", HC_FLOATS), out = hc_out_of(b, "out", HC_FLOATS);
    int64_t dims[] = {hc_in_int(b, "N", 0), hc_in_int(b, "C", 0), hc_in_int(b, "HxW", 0)};
    int64_t groups = hc_in_int(b, "group", 0);
    hc_demand_shape(b, &out, &x);
    HC_ENSURE(b,
              x.rank >= 2 && x.dims[0] == dims[0] && x.dims[1] == dims[1] &&
                  hc_extent(&x, 2, x.rank) == dims[2] && groups > 0 && dims[1] % groups == 0,
              "N, C and HxW must describe self, and group must divide C");
    int64_t grouped[] = {dims[0], groups, dims[1] / groups, dims[2]};
    bool is_affine = hc_in(b, "weight").data || hc_in(b, "bias").data;
    x = hc_reshape(b, x, 4, grouped);
    out = hc_reshape_target(b, out, 4, grouped);
    x = normalize_rows(b, true, HC_TENSORS(x), 2,
                       is_affine ? HC_NEW_OF(hc_working_dtype(x.dtype)) : out);
    if (!is_affine) return;
    int64_t column[] = {groups, grouped[2], 1};
    hc_tensor bias = hc_reshape(b, per_channel(b, "bias", dims[1], 0), 3, column);
    hc_tensor weight = hc_reshape(b, per_channel(b, "weight", dims[1], 1), 3, column);
    hc_emit(b, "AddProduct", HC_ATTRS(HC_INT("dtype", x.dtype)), HC_TENSORS(bias, x, weight), out);
}

static void update_running(hc_builder *b, const char *name, hc_tensor batch, double correction) {
    hc_tensor running = hc_in(b, name);
    double momentum = hc_in_real(b, "momentum", 0);
    if (hc_present(&running))
        hc_emit(b, "TwoProducts", HC_NO_ATTRS,
                HC_TENSORS(running, hc_number(b, 1 - momentum), batch,
                           hc_number(b, momentum * correction)),
                hc_out(b, name));
}

static void measure_batch(hc_builder *b, hc_tensor x, hc_tensor *mean, hc_tensor *variance) {
    int64_t axes[HC_MAX_RANK] = {0}, count = x.dims[0] * hc_extent(&x, 2, x.rank);
    HC_ENSURE(b, count > 1, "training needs more than one value for each channel");
    for (int d = 2; d < x.rank; d++) axes[d - 1] = d;
    hc_attrs over = HC_ATTRS(HC_INTS("axes", axes, x.rank - 1));
    hc_tensor fresh = HC_NEW_OF(hc_working_dtype(x.dtype));
    *mean = hc_emit(b, "ReduceMean", over, HC_TENSORS(x), fresh);
    hc_tensor squares = hc_emit(b, "Sub", HC_NO_ATTRS, HC_TENSORS(x, *mean), fresh);
    hc_emit(b, "Mul", HC_NO_ATTRS, HC_TENSORS(squares, squares), squares);
    *variance =
        hc_reshape(b, hc_emit(b, "ReduceMean", over, HC_TENSORS(squares), fresh), 1, &x.dims[1]);
    *mean = hc_reshape(b, *mean, 1, &x.dims[1]);
    update_running(b, "runningMean", *mean, 1);
    update_running(b, "runningVar", *variance, (double)count / (double)(count - 1));
}

void hc_translate_batch_norm(hc_builder *b) {
    hc_tensor x = hc_in_image(b, "self");
    bool training = hc_in_int(b, "training", 0);
    double epsilon = hc_in_real(b, "eps", 0);
    HC_ENSURE(b, x.rank >= 2, "self has no channel axis");
    HC_ENSURE(b, training || (hc_in(b, "runningMean").data && hc_in(b, "runningVar").data),
              "runningMean and runningVar are needed unless training");
    hc_tensor mean = per_channel(b, "runningMean", x.dims[1], 0);
    hc_tensor variance = per_channel(b, "runningVar", x.dims[1], 1);
    hc_in_real(b, "momentum", 0); /* it means nothing unless there is something to update */
    if (training) measure_batch(b, x, &mean, &variance);
    hc_emit(b, "BatchNormalization", HC_ATTRS(HC_REAL("epsilon", epsilon)),
            HC_TENSORS(x, per_channel(b, "weight", x.dims[1], 1),
                       per_channel(b, "bias", x.dims[1], 0), mean, variance),
            hc_out(b, "out"));
    store_statistic(b, mean, "saveMean");
    variance = hc_emit(b, "Add", HC_NO_ATTRS, HC_TENSORS(variance, hc_number(b, epsilon)), HC_NEW);
    store_statistic(b, hc_emit(b, "Rsqrt", HC_NO_ATTRS, HC_TENSORS(variance), variance),
                    "saveInvstd");
}
