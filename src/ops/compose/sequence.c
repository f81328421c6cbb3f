/* Recurrent layers: for each direction, one product with the whole input and then a Recurrence. */
#include <stdio.h>
#include <string.h>

#include "ops/compose/composite.h"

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

static size_t take_activation(const hc_operation *c, activations *a, int which, hc_attr *attrs) {
    static const char *const keys[][3] = {
        {"f", "f_alpha", "f_beta"}, {"g", "g_alpha", "g_beta"}, {"h", "h_alpha", "h_beta"}};
    char *name = a->current[which];
    int length = (int)strcspn(a->names, ",");
    snprintf(name, sizeof a->current[which], "%.*s", length ? length : INT8_MAX,
             length                           ? a->names
             : which || c->op->variant == RNN ? "Tanh"
                                              : "Sigmoid");
    a->names += length + (a->names[length] != 0);
    size_t count = 0;
    attrs[count++] = HC_STRING(keys[which][0], name);
    int wanted = strcmp(name, "HardSigmoid") == 0
                     ? 2
                     : strcmp(name, "LeakyRelu") == 0 || strcmp(name, "Elu") == 0;
    for (int i = 0; i < wanted; i++) {
        const hc_attr *list = hc_attr_find(c->attrs, i ? "activation_beta" : "activation_alpha");
        if (!list || a->next[i] >= list->count) continue;
        a->parameters[which][i] = hc_attr_real_at(list, a->next[i]++);
        attrs[count++] = (hc_attr){keys[which][1 + i], HC_ATTR_REALS, 1, &a->parameters[which][i]};
    }
    return count;
}

static hc_value part_of(hc_emitter *e, hc_operation *c, int input, int axis, int direction) {
    bool present = input < c->input_count && c->in[input];
    return present ? hc_emit_pick(e, c->in[input], axis, direction) : NULL;
}

static void emit_direction(hc_emitter *e, hc_operation *c, int direction, bool reverse,
                           activations *a, hc_value *results) {
    int batch_first = hc_attr_int(c->attrs, "layout", 0) != 0;
    hc_value bias = part_of(e, c, B, 0, direction), extra = part_of(e, c, PEEPHOLES, 0, direction);
    if (bias) {
        int64_t half = bias->dims[0] / 2, outer = c->op->variant == GRU ? half / 3 * 2 : half;
        hc_value recurrent = hc_emit_slice(e, bias, 0, half, half + outer);
        if (c->op->variant == GRU) extra = hc_emit_slice(e, bias, 0, half + outer, INT64_MAX);
        recurrent =
            HC_OP_WITH(e, Pad, HC_INTS("pads", ((int64_t[]){0, half - outer}), 2), recurrent);
        bias = HC_OP(e, Add, hc_emit_slice(e, bias, 0, 0, half), recurrent);
    }
    hc_value gates =
        HC_OP_WITH(e, MatMul, HC_INT("transB", 1), hc_emit_move_axis(e, c->in[X], batch_first, 0),
                   part_of(e, c, W, 0, direction), bias);
    hc_attr attrs[MOST_ATTRIBUTES] = {HC_STRING("cell", c->op->name), HC_INT("reverse", reverse)};
    size_t count = 2;
    for (const char *const *name =
             (const char *[]){"clip", "input_forget", "linear_before_reset", NULL};
         *name; name++)
        if (hc_attr_find(c->attrs, *name)) attrs[count++] = *hc_attr_find(c->attrs, *name);
    for (int i = 0; i < c->op->variant; i++) count += take_activation(c, a, i, attrs + count);
    hc_value inputs[] = {gates,
                         part_of(e, c, R, 0, direction),
                         part_of(e, c, HIDDEN, batch_first, direction),
                         part_of(e, c, CELL, batch_first, direction),
                         c->in[LENGTHS],
                         extra};
    hc_emit_outputs(e, &hc_op_Recurrence, (hc_attrs){count, attrs},
                    hc_first_values(inputs, HC_COUNT(inputs)), results, 3);
}

/* Parts are picked from the operands, so nothing else would notice one that is too large. */
static hc_status check_layer(const hc_operation *c, int directions, int batch_first) {
    const hc_tensor *r = c->in[R];
    int64_t width = hc_attr_int(c->attrs, "hidden_size", r->dims[2]);
    HC_CHECK(width == r->dims[2], "hidden_size is %lld, and the recurrent weights are %s",
             (long long)width, HC_SHAPE(r));

    for (int i = W; i < c->input_count; i++) {
        if (i == LENGTHS || !c->in[i]) continue;
        const hc_tensor *t = c->in[i];
        int axis = i == HIDDEN || i == CELL ? batch_first : 0;
        HC_CHECK(t->rank >= 2 && t->dims[axis] == directions,
                 "input %d is %s, and the layer has %d directions", i, HC_SHAPE(t), directions);
    }

    const char *names = hc_attr_string(c->attrs, "activations", "");
    int named = 1, needed = directions * c->op->variant;
    for (const char *letter = names; *letter; letter++) named += *letter == ',';
    HC_CHECK(!*names || named >= needed, "it has %d activations, and needs %d", named, needed);
    return HC_OK;
}

static hc_status recurrent_layer(hc_emitter *e, hc_operation *c) {
    int direction, batch_first = hc_attr_int(c->attrs, "layout", 0) != 0;
    HC_TRY(hc_attr_choice(c->attrs, "direction",
                          (const char *[]){"forward", "reverse", "bidirectional", NULL},
                          &direction));
    HC_CHECK(c->in[X]->rank == 3, "the input %s must have time, batch and features",
             HC_SHAPE(c->in[X]));
    int directions = direction == BOTH ? 2 : 1;
    HC_TRY(check_layer(c, directions, batch_first));

    activations a = {hc_attr_string(c->attrs, "activations", "")};
    for (int d = 0; d < directions; d++) {
        hc_value results[3];
        emit_direction(e, c, d, d || direction == REVERSE, &a, results);
        for (int i = 0; i < c->output_count; i++) {
            int axis = (i == 0) + batch_first;
            hc_value part =
                hc_emit_on_axis(e, &hc_op_Unsqueeze,
                                hc_emit_move_axis(e, results[i], i ? 0 : batch_first, 0), axis);
            c->out[i] = d ? HC_OP_WITH(e, Concat, HC_INT("axis", axis), c->out[i], part) : part;
        }
    }
    return HC_OK;
}

#define COMMON                                                                                     \
    "activations:s activation_alpha:F activation_beta:F clip:f direction:s hidden_size:i layout:i"

const hc_op hc_composite_RNN = {
    .name = "RNN",
    .min_inputs = 3,
    .max_inputs = 6,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = COMMON,
    .variant = RNN,
    .widens = true,
    .compose = recurrent_layer,
};

const hc_op hc_composite_GRU = {
    .name = "GRU",
    .min_inputs = 3,
    .max_inputs = 6,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = COMMON " linear_before_reset:i",
    .variant = GRU,
    .widens = true,
    .compose = recurrent_layer,
};

const hc_op hc_composite_LSTM = {
    .name = "LSTM",
    .min_inputs = 3,
    .max_inputs = 8,
    .max_outputs = 3,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = COMMON " input_forget:i",
    .variant = LSTM,
    .widens = true,
    .compose = recurrent_layer,
};
