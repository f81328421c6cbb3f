/* ONNX's recurrent layers. */
#include <string.h>

#include "ops/compose/composite.h"
#include "ops/compose/recurrent.h"

enum { X, W, R, B, LENGTHS, HIDDEN, CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH };
enum { MOST_ATTRIBUTES = 16 };

static const struct {
    int activation_count;
    const char *gate_order;
} cells[] = {
    [HC_CELL_RNN] = {.activation_count = 1, .gate_order = "h"},
    [HC_CELL_GRU] = {.activation_count = 2, .gate_order = "zrh"},
    [HC_CELL_LSTM] = {.activation_count = 3, .gate_order = "iofc"},
};

/* What is left of the lists of activations and their parameters, which the directions share. */
typedef struct activations {
    const char *names;
    size_t next_parameter[2];
} activations;

typedef struct options {
    size_t count;
    hc_attr items[MOST_ATTRIBUTES];
} options;

static void add_option(options *o, hc_attr attr) {
    assert(o->count < MOST_ATTRIBUTES);
    o->items[o->count++] = attr;
}

/* ONNX Runtime takes these in any case. NULL if memory has run out. */
static const char *spell_name(hc_emitter *e, const char *text, size_t length) {
    static const char *const names[] = {"Tanh",      "Sigmoid", "Relu",       "Softplus",
                                        "LeakyRelu", "Elu",     "HardSigmoid"};
    for (size_t i = 0; i < HC_COUNT(names); i++)
        if (strlen(names[i]) == length && strncasecmp(names[i], text, length) == 0) return names[i];
    return hc_arena_printf(e->arena, "%.*s", (int)length, text);
}

static const char *take_name(hc_emitter *e, activations *a, const char *fallback) {
    size_t length = strcspn(a->names, ",");
    const char *name = length ? spell_name(e, a->names, length) : fallback;
    a->names += length;
    if (*a->names == ',') a->names++;
    return name;
}

static int parameter_count(const char *activation) {
    if (strcmp(activation, "HardSigmoid") == 0) return 2;
    return strcmp(activation, "LeakyRelu") == 0 || strcmp(activation, "Elu") == 0;
}

static void take_activation(hc_emitter *e, const hc_operation *c, activations *a, int which,
                            options *o) {
    static const char *const lists[] = {"activation_alpha", "activation_beta"};
    static const char *const keys[][3] = {
        {"f", "f_alpha", "f_beta"}, {"g", "g_alpha", "g_beta"}, {"h", "h_alpha", "h_beta"}};
    bool is_for_gates = which == 0 && c->op->variant != HC_CELL_RNN;
    const char *name = take_name(e, a, is_for_gates ? "Sigmoid" : "Tanh");
    if (!HC_ATTEMPT(e, name ? HC_OK : HC_NO_MEMORY)) return;
    add_option(o, HC_STRING(keys[which][0], name));

    for (int i = 0; i < parameter_count(name); i++) {
        const hc_attr *list = hc_attr_find(c->attrs, lists[i]);
        if (!list || a->next_parameter[i] >= list->count) continue;
        const int64_t *numbers = list->data; /* reals are as large */
        add_option(o, (hc_attr){.name = keys[which][1 + i],
                                .kind = list->kind,
                                .count = 1,
                                .data = numbers + a->next_parameter[i]++});
    }
}

static hc_value part_of(hc_emitter *e, const hc_operation *c, int input, int axis, int direction) {
    bool is_present = input < c->input_count && c->in[input];
    return is_present ? hc_emit_pick(e, c->in[input], axis, direction) : NULL;
}

static hc_recurrent_results emit_direction(hc_emitter *e, const hc_operation *c, int direction,
                                           bool is_reversed, activations *a) {
    static const char *const passed_on[] = {"clip", "input_forget", "linear_before_reset"};
    hc_cell cell = (hc_cell)c->op->variant;
    options o = {0};
    for (size_t i = 0; i < HC_COUNT(passed_on); i++) {
        const hc_attr *attr = hc_attr_find(c->attrs, passed_on[i]);
        if (attr) add_option(&o, *attr);
    }
    for (int i = 0; i < cells[cell].activation_count; i++) take_activation(e, c, a, i, &o);

    int time_axis = hc_attr_int(c->attrs, "layout", 0) ? 1 : 0;
    hc_recurrent_layer layer = {.cell = cell,
                                .gate_order = cells[cell].gate_order,
                                .is_reversed = is_reversed,
                                .operands = {.input_weights = part_of(e, c, W, 0, direction),
                                             .hidden_weights = part_of(e, c, R, 0, direction),
                                             .hidden = part_of(e, c, HIDDEN, time_axis, direction),
                                             .cell = part_of(e, c, CELL, time_axis, direction)},
                                .lengths = c->in[LENGTHS],
                                .options = {.count = o.count, .items = o.items},
                                .peepholes = part_of(e, c, PEEPHOLES, 0, direction)};

    hc_value biases = part_of(e, c, B, 0, direction);
    if (biases) {
        int64_t half = biases->dims[0] / 2;
        layer.operands.input_bias = hc_emit_slice(e, biases, 0, 0, half);
        layer.operands.hidden_bias = hc_emit_slice(e, biases, 0, half, INT64_MAX);
    }
    return hc_recur(e, &layer, hc_emit_move_axis(e, c->in[X], time_axis, 0), NULL);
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
    int named = 1, needed = directions * cells[c->op->variant].activation_count;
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

    activations a = {.names = hc_attr_string(c->attrs, "activations", "")};
    for (int d = 0; d < directions; d++) {
        hc_recurrent_results r = emit_direction(e, c, d, d == 1 || direction == REVERSE, &a);
        hc_value results[] = {hc_emit_move_axis(e, r.y, batch_first, 0), r.hidden, r.cell};
        assert(c->output_count <= (int)HC_COUNT(results));

        for (int i = 0; i < c->output_count; i++) {
            int axis = i == 0 ? batch_first + 1 : batch_first; /* of the directions */
            hc_value part = hc_emit_on_axis(e, &hc_op_Unsqueeze, results[i], axis);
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
    .variant = HC_CELL_RNN,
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
    .variant = HC_CELL_GRU,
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
    .variant = HC_CELL_LSTM,
    .widens = true,
    .compose = recurrent_layer,
};
