/* Noting each operation that is emitted. Nothing is planned until the results are known. */
#include "ops/compose/complex.h"
#include "ops/compose/composite.h"
#include "ops/eager/steps.h"

enum { FEW_INPUTS = 8 };

static const hc_sink eager_sink;

static hc_eager_sink *sink_of(hc_emitter *e) {
    assert(e->sink == &eager_sink);
    return (hc_eager_sink *)e;
}

static hc_eager_value *add_value(hc_eager_sink *sink, hc_eager_value value) {
    hc_eager_value *added = hc_arena_copy(&sink->arena, &value, sizeof value);
    if (!added) sink->emitter.status = HC_NO_MEMORY;
    return added;
}

static hc_value or_stand_in(const hc_eager_value *value) {
    return value ? &value->tensor : &hc_stand_in;
}

static hc_status add_constant(hc_emitter *e, const hc_tensor *shape, hc_value *constant) {
    hc_eager_sink *sink = sink_of(e);
    hc_eager_value value = {.tensor = *shape, .stored = shape->dtype};
    value.tensor.data = hc_arena_alloc(&sink->program->steps->arena, hc_dense_bytes(shape), 1);
    if (!value.tensor.data) return HC_NO_MEMORY;

    *constant = or_stand_in(add_value(sink, value));
    return e->status;
}

/* The kernel sees each input as it is stored. */
static hc_status create_kernel(hc_eager_sink *sink, const hc_op *op, hc_attrs attrs,
                               hc_values inputs, int output_count, hc_kernel **kernel) {
    hc_tensor few[FEW_INPUTS], *stored = few;
    if (inputs.count > FEW_INPUTS)
        stored = hc_arena_alloc(&sink->arena, (size_t)inputs.count, sizeof *stored);
    if (!stored) return HC_NO_MEMORY;

    for (int i = 0; i < inputs.count; i++) {
        const hc_eager_value *input = hc_eager_value_of(inputs.items[i]);
        stored[i] = input ? input->tensor : HC_ABSENT;
        if (input) stored[i].dtype = input->stored;
    }
    return hc_kernel_create(op, attrs, stored, inputs.count, output_count, kernel);
}

/* Takes over the kernel. */
static hc_eager_step *add_step(hc_eager_sink *sink, hc_kernel *k, hc_values inputs) {
    hc_eager_step *step = hc_arena_alloc(&sink->arena, 1, sizeof *step);
    if (!step) {
        hc_release(k);
        return NULL;
    }
    step->kernel = k;
    TAILQ_INSERT_TAIL(&sink->steps, step, link);

    step->inputs = hc_arena_alloc(&sink->arena, (size_t)k->input_count, sizeof(hc_eager_value *));
    step->outputs = hc_arena_alloc(&sink->arena, (size_t)k->output_count, sizeof *step->outputs);
    if (!step->inputs || !step->outputs) return NULL;
    for (int i = 0; i < inputs.count; i++) step->inputs[i] = hc_eager_value_of(inputs.items[i]);
    for (int i = 0; i < k->output_count; i++)
        step->outputs[i] =
            (hc_eager_buffer){.place.slot = HC_WORKSPACE_SLOT, .writer = step, .output = i};
    return step;
}

static hc_eager_value *add_output_value(hc_eager_sink *sink, hc_eager_step *step, int output) {
    const hc_tensor *t = hc_kernel_output(step->kernel, output);
    return add_value(
        sink, (hc_eager_value){.tensor = *t, .stored = t->dtype, .buffer = &step->outputs[output]});
}

static hc_value add_view(hc_eager_sink *sink, const hc_kernel *k, hc_value source, bool widens) {
    hc_eager_value view = *hc_eager_value_of(source);
    int64_t offset = k->view_offset * (int64_t)hc_dtype_size(view.stored);
    view.tensor = *hc_kernel_output(k, 0);
    view.stored = view.tensor.dtype;
    if (widens) view.tensor.dtype = ACL_FLOAT;

    if (source->data)
        view.tensor.data = (char *)source->data + offset;
    else
        view.offset += offset;
    return or_stand_in(add_value(sink, view));
}

/* Whether a 16-bit result stands for a float32 one, because an input did. */
static bool inherits_widening(const hc_op *op, hc_attrs attrs, hc_values inputs) {
    bool has_widened_input = false;
    for (int i = 0; i < inputs.count; i++) {
        const hc_eager_value *input = hc_eager_value_of(inputs.items[i]);
        has_widened_input |= input && input->stored != input->tensor.dtype;
    }
    return has_widened_input && op != &hc_op_Cast && !hc_attr_find(attrs, "dtype");
}

static hc_status check_inputs(const hc_op *op, hc_values inputs) {
    for (int i = 0; i < inputs.count; i++) {
        hc_value input = inputs.items[i];
        if (!input) continue;
        bool decides_shape = hc_is_shape_input(op, i) && !op->ignores_values;
        HC_REQUIRE(!hc_eager_value_of(input)->trim.count &&
                       (!decides_shape || input->data || !hc_elements(input)),
                   HC_UNSUPPORTED, "the shape of what %s gives would depend on the data", op->name);
    }
    return HC_OK;
}

static hc_status add_operation(hc_emitter *e, const hc_op *op, hc_attrs attrs, hc_values inputs,
                               hc_value *outputs, int output_count) {
    hc_eager_sink *sink = sink_of(e);
    HC_TRY(check_inputs(op, inputs));
    if (!hc_has_kernel(op)) {
        HC_TRY(hc_op_check(op, attrs, inputs.count, output_count));
        return hc_compose(e, op, attrs, inputs, outputs, output_count);
    }

    if (!(op->dtypes & HC_COMPLEX) && hc_any_complex(inputs))
        return hc_compose_complex(e, op, attrs, inputs, outputs, output_count);

    hc_kernel *k;
    HC_TRY(create_kernel(sink, op, attrs, inputs, output_count, &k));
    bool widens = inherits_widening(op, attrs, inputs);
    if (k->is_view) {
        outputs[0] = add_view(sink, k, inputs.items[0], widens);
        hc_release(k);
        return e->status;
    }

    hc_eager_step *step = add_step(sink, k, inputs);
    if (!step) return HC_NO_MEMORY;
    for (int i = 0; i < output_count; i++) {
        hc_tensor *output = hc_kernel_output(k, i);
        if (widens && hc_dtype_in(output->dtype, HC_HALVES)) output->dtype = ACL_FLOAT;
        outputs[i] = or_stand_in(add_output_value(sink, step, i));
    }
    return e->status;
}

/* Every kernel computes 16-bit floats in float32 anyway, so only its result's type has to
 * change. */
static hc_value widen(hc_emitter *e, hc_value x) {
    hc_eager_value widened = *hc_eager_value_of(x);
    widened.tensor.dtype = ACL_FLOAT;
    return or_stand_in(add_value(sink_of(e), widened));
}

static hc_value trim(hc_emitter *e, hc_value x, int axis, hc_value count) {
    hc_eager_value trimmed = *hc_eager_value_of(x);
    trimmed.trim = (hc_trim){.count = count, .axis = axis};
    return or_stand_in(add_value(sink_of(e), trimmed));
}

static hc_value part(hc_emitter *e, hc_value z, hc_part which) {
    hc_eager_value view = *hc_eager_value_of(z);
    view.tensor = hc_view_part(z, which);
    view.stored = view.tensor.dtype;
    if (view.buffer) view.offset += which * (int64_t)hc_dtype_size(view.stored);
    return or_stand_in(add_value(sink_of(e), view));
}

hc_trim hc_eager_trim_of(hc_value value) {
    return value == &hc_stand_in ? (hc_trim){0} : hc_eager_value_of(value)->trim;
}

hc_value hc_eager_untrimmed(hc_emitter *e, hc_value value) {
    return hc_emitting(e) ? trim(e, value, 0, NULL) : &hc_stand_in;
}

static const hc_sink eager_sink = {
    .add_constant = add_constant,
    .add_operation = add_operation,
    .widen = widen,
    .trim = trim,
    .part = part,
};

void hc_eager_sink_begin(hc_eager_sink *sink, hc_eager_program *program) {
    sink->emitter = (hc_emitter){.sink = &eager_sink, .arena = &sink->arena};
    sink->program = program;
    sink->arena = (hc_arena){.next = sink->first_chunk, .left = sizeof sink->first_chunk};
    TAILQ_INIT(&sink->steps);
    STAILQ_INIT(&sink->results);
}

void hc_eager_sink_clear(hc_eager_sink *sink) {
    hc_eager_step *step;
    TAILQ_FOREACH (step, &sink->steps, link) hc_release(step->kernel);
    hc_arena_free(&sink->arena);
}

hc_operand hc_eager_place_of(const hc_eager_sink *sink, const hc_binding *binding) {
    size_t before, index = (size_t)(binding - sink->program->bindings.items);
    hc_span(&binding->view, &before);
    return (hc_operand){.slot = HC_FIRST_BINDING + index, .offset = (int64_t)before};
}

hc_status hc_eager_add_copy(hc_eager_sink *sink, const hc_eager_value *from, hc_dtype dtype,
                            hc_eager_value **copy) {
    hc_values inputs = HC_VALUES(&from->tensor);
    hc_kernel *k;
    HC_TRY(create_kernel(sink, &hc_op_Identity, HC_NO_ATTRS, inputs, 1, &k));
    *hc_kernel_output(k, 0) = hc_dense_like(&from->tensor, dtype);

    hc_eager_step *step = add_step(sink, k, inputs);
    *copy = step ? add_output_value(sink, step, 0) : NULL;
    if (!*copy) return HC_NO_MEMORY;
    step->is_live = true;
    return HC_OK;
}

/* ---- The caller's tensors ---- */

hc_value hc_eager_input(hc_emitter *e, const hc_binding *input) {
    assert(!input->is_output && hc_present(&input->view));
    hc_eager_sink *sink = sink_of(e);
    hc_eager_buffer *buffer = hc_arena_alloc(&sink->arena, 1, sizeof *buffer);
    if (!buffer) {
        e->status = HC_NO_MEMORY;
        return &hc_stand_in;
    }

    buffer->place = hc_eager_place_of(sink, input);
    return or_stand_in(add_value(
        sink,
        (hc_eager_value){.tensor = input->view, .stored = input->view.dtype, .buffer = buffer}));
}

void hc_eager_output(hc_emitter *e, const hc_binding *output, hc_value value,
                     bool may_be_misaligned) {
    if (!hc_emitting(e) || hc_elements(value) == 0) return;
    assert(output->is_output && hc_same_shape(value, &output->view));
    hc_eager_sink *sink = sink_of(e);
    hc_eager_result *result = hc_arena_alloc(&sink->arena, 1, sizeof *result);
    if (!result) {
        e->status = HC_NO_MEMORY;
        return;
    }

    bool is_aligned = hc_binding_address(output) % hc_dtype_size(output->view.dtype) == 0;
    result->value = hc_eager_value_of(value);
    result->output = output;
    result->is_misaligned = may_be_misaligned && !is_aligned && hc_is_dense(&output->view);
    STAILQ_INSERT_TAIL(&sink->results, result, link);
}
