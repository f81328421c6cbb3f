/* Recurrent layers: for each direction, one product with the whole input and then a Recurrence. */
#include <stdio.h>
#include <string.h>

#include "graph/lower/lower.h"

enum { X, W, R, B, LENGTHS, HIDDEN, CELL, PEEPHOLES };
enum { RNN = 1, GRU, LSTM }; /* the number of activations */
enum { FORWARD, REVERSE, BOTH };
enum { MOST_ATTRIBUTES = 16 };

/* What is left of the lists of activations and their parameters. */
typedef struct activations {
    const char *names;
    size_t next[2];
    char current[LSTM][32];
    double parameters[LSTM][2];
} activations;

static size_t take_activation(const hc_lowering *l, activations *a, int which, hc_attr *attrs) {
    static const char *const keys[][3] = {
        {"f", "f_alpha", "f_beta"}, {"g", "g_alpha", "g_beta"}, {"h", "h_alpha", "h_beta"}};
    char *name = a->current[which];
    int length = (int)strcspn(a->names, ",");
    snprintf(name, sizeof a->current[which], "%.*s", length ? length : INT8_MAX,
             length                       ? a->names
             : which || l->variant == RNN ? "Tanh"
                                          : "Sigmoid");
    a->names += length + (a->names[length] != 0);
    size_t count = 0;
    attrs[count++] = HC_STRING(keys[which][0], name);
    int wanted = strcmp(name, "HardSigmoid") == 0
                     ? 2
                     : strcmp(name, "LeakyRelu") == 0 || strcmp(name, "Elu") == 0;
    for (int i = 0; i < wanted; i++) {
        const hc_attr *list = hc_attr_find(l->attrs, i ? "activation_beta" : "activation_alpha");
        if (!list || a->next[i] >= list->count) continue;
        a->parameters[which][i] = hc_attr_real_at(list, a->next[i]++);
        attrs[count++] = (hc_attr){keys[which][1 + i], HC_ATTR_REALS, 1, &a->parameters[which][i]};
    }
    return count;
}

static hc_value *part_of(hc_lowering *l, int input, int axis, int direction) {
    bool present = input < l->spec->input_count && l->in[input];
    return present ? hc_emit_pick(l, l->in[input], axis, direction) : NULL;
}

static void emit_direction(hc_lowering *l, int direction, bool reverse, activations *a,
                           hc_value **results) {
    int batch_first = hc_attr_int(l->attrs, "layout", 0) != 0;
    hc_value *bias = part_of(l, B, 0, direction), *extra = part_of(l, PEEPHOLES, 0, direction);
    if (bias) {
        int64_t half = bias->tensor.dims[0] / 2, outer = l->variant == GRU ? half / 3 * 2 : half;
        hc_value *recurrent = hc_emit_slice(l, bias, 0, half, half + outer);
        if (l->variant == GRU) extra = hc_emit_slice(l, bias, 0, half + outer, INT64_MAX);
        recurrent =
            HC_OP_WITH(l, "Pad", HC_INTS("pads", ((int64_t[]){0, half - outer}), 2), recurrent);
        bias = HC_OP(l, "Add", hc_emit_slice(l, bias, 0, 0, half), recurrent);
    }
    hc_value *gates =
        HC_OP_WITH(l, "MatMul", HC_INT("transB", 1), hc_emit_move_axis(l, l->in[X], batch_first, 0),
                   part_of(l, W, 0, direction), bias);
    hc_attr attrs[MOST_ATTRIBUTES] = {HC_STRING("cell", l->spec->op->name),
                                      HC_INT("reverse", reverse)};
    size_t count = 2;
    for (const char *const *name =
             (const char *[]){"clip", "input_forget", "linear_before_reset", NULL};
         *name; name++)
        if (hc_attr_find(l->attrs, *name)) attrs[count++] = *hc_attr_find(l->attrs, *name);
    for (int i = 0; i < l->variant; i++) count += take_activation(l, a, i, attrs + count);
    hc_value *inputs[] = {gates,
                          part_of(l, R, 0, direction),
                          part_of(l, HIDDEN, batch_first, direction),
                          part_of(l, CELL, batch_first, direction),
                          l->in[LENGTHS],
                          extra};
    hc_emit_outputs(l, "Recurrence", (hc_attrs){count, attrs}, inputs, HC_COUNT(inputs), results,
                    3);
}

/* Parts are picked from the operands, so nothing else would notice one that is too large. */
static hc_status check_layer(const hc_lowering *l, int directions, int batch_first) {
    const hc_tensor *r = &l->in[R]->tensor;
    int64_t width = hc_attr_int(l->attrs, "hidden_size", r->dims[2]);
    HC_CHECK(width == r->dims[2], "hidden_size is %lld, and the recurrent weights are %s",
             (long long)width, HC_SHAPE(r));

    for (int i = W; i < l->spec->input_count; i++) {
        if (i == LENGTHS || !l->in[i]) continue;
        const hc_tensor *t = &l->in[i]->tensor;
        int axis = i == HIDDEN || i == CELL ? batch_first : 0;
        HC_CHECK(t->rank >= 2 && t->dims[axis] == directions,
                 "input %d is %s, and the layer has %d directions", i, HC_SHAPE(t), directions);
    }

    const char *names = hc_attr_string(l->attrs, "activations", "");
    int named = 1, needed = directions * l->variant;
    for (const char *c = names; *c; c++) named += *c == ',';
    HC_CHECK(!*names || named >= needed, "it has %d activations, and needs %d", named, needed);
    return HC_OK;
}

static hc_status recurrent_layer(hc_lowering *l) {
    int direction, batch_first = hc_attr_int(l->attrs, "layout", 0) != 0;
    HC_TRY(hc_attr_choice(l->attrs, "direction",
                          (const char *[]){"forward", "reverse", "bidirectional", NULL},
                          &direction));
    HC_CHECK(l->in[X]->tensor.rank == 3, "the input %s must have time, batch and features",
             HC_SHAPE(&l->in[X]->tensor));
    int directions = direction == BOTH ? 2 : 1;
    HC_TRY(check_layer(l, directions, batch_first));

    activations a = {hc_attr_string(l->attrs, "activations", "")};
    for (int d = 0; d < directions; d++) {
        hc_value *results[3];
        emit_direction(l, d, d || direction == REVERSE, &a, results);
        for (int i = 0; i < l->spec->output_count; i++) {
            int axis = (i == 0) + batch_first;
            hc_value *part = hc_emit_on_axis(
                l, "Unsqueeze", hc_emit_move_axis(l, results[i], i ? 0 : batch_first, 0), axis);
            l->out[i] = d ? HC_OP_WITH(l, "Concat", HC_INT("axis", axis), l->out[i], part) : part;
        }
    }
    return HC_OK;
}

#define COMMON                                                                                     \
    "activations:s activation_alpha:F activation_beta:F clip:f direction:s hidden_size:i layout:i"

const hc_composite hc_sequence_composites[] = {
    {{"RNN", 3, 6, 2, HC_NARROW_FLOATS, COMMON, .variant = RNN}, recurrent_layer, .widens = true},
    {{"GRU", 3, 6, 2, HC_NARROW_FLOATS, COMMON " linear_before_reset:i", .variant = GRU},
     recurrent_layer,
     .widens = true},
    {{"LSTM", 3, 8, 3, HC_NARROW_FLOATS, COMMON " input_forget:i", .variant = LSTM},
     recurrent_layer,
     .widens = true},
    {{0}},
};
