/* Grouped products. Each of x, the weights and the results is either a list with a tensor for each
 * group, or one tensor for all the groups. */
#include "aclnn/arguments/grouped.h"

#include "ops/compose/arrange.h"
#include "ops/compose/experts.h"
#include "ops/compose/quantize.h"

typedef hc_grouped_product_arguments arguments;

/* Of groupType. */
enum { NOT_DIVIDED = -1, BY_ROWS = 0, BY_DEPTH = 2 };
enum { ALL_GROUPS = -1 };

/* What a list has for one group, or for all, with the groups as its first axis. `rank` is that of
 * one group's. */
static hc_value select_groups(hc_emitter *e, hc_values list, int rank, int group) {
    if (list.count == 0) return NULL;
    hc_value first = list.items[0];
    if (list.count == 1 && first->rank == rank + 1)
        return group == ALL_GROUPS ? first : hc_emit_slice(e, first, 0, group, group + 1);

    HC_NEED(e, group < list.count, "a list has no tensor for group %d", group);
    if (group == ALL_GROUPS) return hc_stack(e, list, 0);
    return hc_emit_on_axis(e, &hc_op_Unsqueeze, list.items[group], 0);
}

static hc_value activate(hc_emitter *e, hc_value y, int64_t type) {
    enum { NONE, RELU, GELU_TANH, GELU, FAST_GELU, SILU };
    const double fast_gelu_slope = 1.702;
    switch (type) {
    case RELU: return HC_OP(e, Relu, y);
    case GELU_TANH: return HC_OP(e, GeluTanh, y);
    case GELU: return HC_OP(e, Gelu, y);
    case FAST_GELU:
        return HC_OP(e, Mul, y, HC_OP(e, Sigmoid, hc_emit_by(e, &hc_op_Mul, y, fast_gelu_slope)));
    case SILU: return HC_OP(e, Silu, y);
    default: return y;
    }
}

/* Some consecutive rows of x, which belong to one group or to all. */
typedef struct part {
    hc_value x, ends;
    int64_t first_row;
    int group;
} part;

static hc_value for_each_row(hc_emitter *e, hc_values list, const part *p) {
    hc_value table = select_groups(e, list, 1, p->group);
    return table ? hc_rows_of_groups(e, table, p->ends, p->x->dims[0]) : NULL;
}

static hc_value multiply_integers(hc_emitter *e, const arguments *a, const part *p, hc_value w) {
    hc_rescaling rescaling = {.bias = for_each_row(e, a->bias, p)};
    hc_dtype dtype = a->out.items[0].view.dtype;
    if (dtype == ACL_INT32)
        return hc_rescale(e, HC_OP(e, RaggedMatMul, p->x, w, p->ends), rescaling);

    HC_NEED(e, a->scale.count > 0, "a product of int8 needs a scale, unless out is int32");
    rescaling.scale = for_each_row(e, a->scale, p);
    rescaling.offset = for_each_row(e, a->offset, p);
    if (a->per_token_scale.count > 0) {
        HC_NEED(e, a->per_token_scale.count == 1, "perTokenScale must be one tensor");
        hc_value all = hc_emit_along(e, a->per_token_scale.items[0], 0, 2);
        rescaling.row_scale = hc_emit_slice(e, all, 0, p->first_row, p->first_row + p->x->dims[0]);
    }

    hc_value sums = HC_OP(e, RaggedMatMul, hc_emit_cast(e, p->x, ACL_FLOAT), w, p->ends);
    hc_value y = activate(e, hc_rescale(e, sums, rescaling), a->act_type);
    return dtype == ACL_INT8 ? hc_saturate(e, y, NULL, dtype) : y;
}

static hc_value multiply_rows(hc_emitter *e, const arguments *a, const part *p) {
    hc_value w = select_groups(e, a->weight, 2, p->group);
    HC_NEED(e, w->rank == 3, "each group's weight must be a matrix");
    if (p->x->dtype == ACL_INT8) return multiply_integers(e, a, p, w);

    HC_NEED(e, a->scale.count + a->offset.count + a->per_token_scale.count == 0,
            "scale, offset and perTokenScale are only for an x of int8");
    hc_value y = HC_OP(e, RaggedMatMul, hc_emit_widened(e, p->x), w, p->ends,
                       select_groups(e, a->bias, 1, p->group),
                       select_groups(e, a->antiquant_scale, 1, p->group),
                       select_groups(e, a->antiquant_offset, 1, p->group));
    return activate(e, y, a->act_type);
}

static hc_value read_ends(hc_emitter *e, const arguments *a) {
    HC_NEED(e, a->group_list && a->group_list->rank == 1, "groupList must be a vector");
    bool has_sizes = a->group_list_type == 1;
    return has_sizes ? hc_running_total(e, a->group_list) : a->group_list;
}

/* Its x may have any rank. */
static hc_value multiply_one_group(hc_emitter *e, const arguments *a, part p) {
    hc_tensor shape = *p.x;
    HC_NEED(e, shape.rank >= 2, "x must have at least 2 dimensions");
    int64_t rows = hc_extent(&shape, 0, shape.rank - 1);
    p.x = hc_emit_reshape(e, p.x, HC_LIST(rows, shape.dims[shape.rank - 1]));
    p.ends = hc_emit_filled(e, ACL_INT64, HC_LIST(1), (double)rows);

    hc_value y = multiply_rows(e, a, &p);
    shape.dims[shape.rank - 1] = y->dims[1];
    return hc_emit_reshape(e, y, shape.rank, shape.dims);
}

/* The shapes of x or of the results say where the groups end. */
static void multiply_separately(hc_emitter *e, const arguments *a) {
    int groups = HC_MAX(a->x.count, a->out.count);
    HC_ENSURE(e,
              (a->x.count == 1 || a->x.count == groups) &&
                  (a->out.count == 1 || a->out.count == groups),
              "x has %d tensors, and out has %d", a->x.count, a->out.count);
    hc_value *results = hc_value_list(e, groups);

    for (part p = {0}; p.group < groups && hc_emitting(e); p.group++) {
        if (a->x.count == groups) {
            p.x = a->x.items[p.group];
        } else {
            int64_t rows = a->out.items[p.group].view.dims[0];
            p.x = hc_emit_slice(e, a->x.items[0], 0, p.first_row, p.first_row + rows);
        }
        results[p.group] = multiply_one_group(e, a, p);
        if (a->out.count == groups) hc_give(e, &a->out.items[p.group], results[p.group]);
        p.first_row += hc_extent(p.x, 0, p.x->rank - 1);
    }

    if (a->out.count < groups && hc_emitting(e))
        hc_give(e, a->out.items,
                hc_emit_op(e, &hc_op_Concat, HC_ATTRS(HC_INT("axis", 0)),
                           hc_first_values(results, groups)));
}

/* As for the gradient of the weights. */
static void multiply_by_depth(hc_emitter *e, const arguments *a) {
    int parameters = a->bias.count + a->scale.count + a->offset.count + a->antiquant_scale.count +
                     a->antiquant_offset.count + a->per_token_scale.count;
    HC_ENSURE(e, parameters == 0 && a->act_type == 0, "groupType 2 is only for plain products");
    HC_ENSURE(e, a->x.count == 1 && a->weight.count == 1 && a->out.count == 1,
              "groupType 2 needs one x, one weight and one out");
    HC_ENSURE(e, a->weight.items[0]->rank == 2, "weight must be a matrix");
    hc_give(e, a->out.items,
            HC_OP(e, RaggedMatMul, a->x.items[0], a->weight.items[0], read_ends(e, a)));
}

void hc_translate_grouped_product(hc_emitter *e, const arguments *a) {
    HC_ENSURE(e,
              a->group_type == NOT_DIVIDED || a->group_type == BY_ROWS || a->group_type == BY_DEPTH,
              "groupType must be -1, 0 or 2");
    int reserved = a->activation_input.count + a->activation_quant_scale.count +
                   a->activation_quant_offset.count + a->activation_feature_out.count +
                   a->dyn_quant_scale_out.count;
    HC_ENSURE(e, reserved == 0, "the activation's tensors and dynQuantScaleOut are not supported");

    if (a->group_type == BY_DEPTH) {
        multiply_by_depth(e, a);
    } else if (a->x.count == 1 && a->out.count == 1 && a->group_list) {
        part all = {.x = a->x.items[0], .ends = read_ends(e, a), .group = ALL_GROUPS};
        hc_give(e, a->out.items, multiply_rows(e, a, &all));
    } else {
        multiply_separately(e, a);
    }
}
