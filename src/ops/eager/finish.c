/* From noted steps to a program: dropping what nothing needs, deciding where each result is
 * written, and laying out the workspace. */
#include <string.h>

#include "ops/eager/overlap.h"
#include "ops/eager/steps.h"
#include "ops/memory_plan.h"

enum { LONGEST_LABEL = 128 };

static hc_binding *binding_at(const hc_eager_sink *sink, size_t slot) {
    return slot >= HC_FIRST_BINDING ? &sink->program->bindings.items[slot - HC_FIRST_BINDING]
                                    : NULL;
}

/* The buffer that a run reads for an input. NULL for a constant, and for one that it leaves
 * alone. */
static hc_eager_buffer *buffer_read(const hc_eager_step *step, int input) {
    return hc_kernel_uses(step->kernel, input) ? step->inputs[input]->buffer : NULL;
}

static hc_operand place_of(const hc_eager_value *value) {
    if (!value->buffer)
        return (hc_operand){.slot = HC_CONSTANT_SLOT,
                            .offset = (int64_t)(uintptr_t)value->tensor.data};
    hc_operand place = value->buffer->place;
    place.offset += value->offset;
    return place;
}

static void locate_inputs(const hc_eager_step *step, hc_operand *operands) {
    for (int i = 0; i < step->kernel->input_count; i++)
        if (hc_kernel_uses(step->kernel, i)) operands[i] = place_of(step->inputs[i]);
}

/* ---- What is needed, and until when ---- */

static void find_live_steps(hc_eager_sink *sink) {
    hc_eager_result *result;
    STAILQ_FOREACH(result, &sink->results, link)
    if (result->value->buffer) result->value->buffer->readers++;

    hc_eager_step *step;
    TAILQ_FOREACH_REVERSE(step, &sink->steps, hc_eager_steps, link) {
        for (int i = 0; i < step->kernel->output_count; i++)
            if (step->outputs[i].readers) step->is_live = true;
        for (int i = 0; i < step->kernel->input_count && step->is_live; i++)
            if (buffer_read(step, i)) buffer_read(step, i)->readers++;
    }
}

static void note_read(const hc_eager_sink *sink, hc_eager_buffer *buffer, size_t position) {
    if (!buffer) return;
    buffer->last_step = position;
    if (!buffer->writer) binding_at(sink, buffer->place.slot)->reads_end = position + 1;
}

/* Numbers the live steps, finds when each buffer is last read, and gives the number of steps. */
static size_t number_steps(hc_eager_sink *sink) {
    size_t count = 0;
    hc_eager_step *step;
    TAILQ_FOREACH (step, &sink->steps, link) {
        if (!step->is_live) continue;
        step->position = count++;
        for (int i = 0; i < step->kernel->input_count; i++)
            note_read(sink, buffer_read(step, i), step->position);
        for (int i = 0; i < step->kernel->output_count; i++)
            step->outputs[i].last_step = step->position;
    }
    return count;
}

/* ---- Writing a result where the caller wants it ---- */

/* A part of an output binding. */
typedef struct destination {
    hc_operand place;
    hc_tensor view;
} destination;

typedef struct placer {
    hc_eager_sink *sink;
    const hc_overlap *overlaps;
    bool commits; /* otherwise it only finds out whether it could */
} placer;

static hc_tensor in_order(const hc_tensor *t, hc_order order) {
    hc_tensor sorted = *t;
    for (int d = 0; d < t->rank; d++) {
        sorted.dims[d] = t->dims[order.axes[d]];
        sorted.strides[d] = t->strides[order.axes[d]];
    }
    return sorted;
}

/* `view` is a view of the dense tensor `whole`, and is to lie as `target` does. Finds how `whole`
 * must then lie. That needs a view that only transposes and reshapes, and strides that allow it. */
static bool invert_view(const hc_tensor *whole, const hc_tensor *view, hc_tensor *target) {
    if (hc_same_layout(whole, view)) return true;
    hc_order view_order = hc_order_of(view), whole_order = hc_order_of(whole);
    if (hc_elements(view) != hc_elements(whole) || !hc_is_laid_out(view, view_order)) return false;

    hc_tensor target_sorted = in_order(target, view_order), reshaped;
    hc_tensor whole_sorted = in_order(whole, whole_order);
    if (!hc_view_reshape(&target_sorted, whole->rank, whole_sorted.dims, &reshaped)) return false;

    *target = hc_dense_like(whole, target->dtype);
    for (int d = 0; d < whole->rank; d++)
        target->strides[whole_order.axes[d]] = reshaped.strides[d];
    return true;
}

/* Whether storing an output as another type gives what converting it afterwards would. Integers
 * must wrap in their own type first. A float may skip a rounding that nobody asked for. */
static bool may_store_as(const hc_kernel *k, hc_dtype own, hc_dtype other) {
    if (own == other) return true;
    if (k->op == &hc_op_Cast) return false;
    if (own == ACL_INT64) return hc_dtype_in(other, HC_INTEGERS);
    if (hc_dtype_is_complex(own)) return hc_dtype_is_complex(other);
    return hc_dtype_is_float(own) && hc_dtype_is_float(other);
}

static bool spoils_an_input(const placer *p, const hc_eager_step *step, const destination *to) {
    if (!p->overlaps[to->place.slot - HC_FIRST_BINDING].latest_read) return false;
    hc_operand *inputs =
        hc_arena_alloc(&p->sink->arena, (size_t)step->kernel->input_count, sizeof *inputs);
    if (!inputs) {
        p->sink->emitter.status = HC_NO_MEMORY;
        return true;
    }

    locate_inputs(step, inputs);
    hc_write write = {.step = step->position,
                      .kernel = step->kernel,
                      .inputs = inputs,
                      .place = to->place,
                      .view = &to->view};
    return hc_overlap_spoiled_input(p->sink->program, p->overlaps, &write);
}

static bool place_value(placer *p, const hc_eager_value *value, destination to);

/* A Concat or a Cast is not needed if each of its inputs can be written in its part of the
 * result. */
static bool place_inputs(placer *p, const hc_eager_step *step, const destination *to) {
    const hc_kernel *k = step->kernel;
    int64_t start = 0;
    for (int i = 0; i < k->input_count; i++) {
        const hc_eager_value *input = step->inputs[i];
        destination part = *to;
        if (k->op == &hc_op_Concat) {
            int axis = hc_concat_axis(k);
            part.view.dims[axis] = input->tensor.dims[axis];
            part.place.offset +=
                start * to->view.strides[axis] * (int64_t)hc_dtype_size(to->view.dtype);
            start += input->tensor.dims[axis];
        }

        if (!hc_kernel_uses(k, i)) continue;
        if (!input->buffer || input->buffer->readers > 1 || !place_value(p, input, part))
            return false;
    }
    return true;
}

static bool bypass(placer *p, hc_eager_step *step, const destination *to) {
    const hc_op *op = step->kernel->op;
    placer rehearsal = {.sink = p->sink, .overlaps = p->overlaps};
    if ((op != &hc_op_Concat && op != &hc_op_Cast) || !place_inputs(&rehearsal, step, to))
        return false;
    if (!p->commits) return true;

    step->is_live = false;
    return place_inputs(p, step, to);
}

static bool place_value(placer *p, const hc_eager_value *value, destination to) {
    hc_eager_buffer *buffer = value->buffer;
    if (!buffer || buffer->place.slot != HC_WORKSPACE_SLOT || value->offset != 0) return false;
    hc_eager_step *step = buffer->writer;
    hc_tensor *output = hc_kernel_output(step->kernel, buffer->output);
    bool is_a_part = value->stored != output->dtype;
    if (is_a_part || !invert_view(output, &value->tensor, &to.view)) return false;

    /* Other readers have been inferred for the type and the strides that it has now. */
    bool is_shared = buffer->readers > 1;
    if (is_shared && (to.view.dtype != output->dtype || !hc_same_layout(&to.view, output)))
        return false;
    if (!may_store_as(step->kernel, output->dtype, to.view.dtype)) return false;
    if (!is_shared && bypass(p, step, &to)) return true;
    if (spoils_an_input(p, step, &to)) return false;

    if (p->commits) {
        *output = to.view;
        buffer->place = to.place;
    }
    return true;
}

/* ---- Copying the other results ---- */

static destination destination_of(const hc_eager_sink *sink, const hc_eager_result *result) {
    return (destination){.place = hc_eager_place_of(sink, result->output),
                         .view = result->output->view};
}

/* Whether a result is a view of an input that one of the final copies may overwrite. */
static bool is_endangered(const placer *p, const hc_eager_result *result) {
    const hc_eager_value *value = result->value;
    if (!value->buffer || value->buffer->writer) return false;
    size_t slot = value->buffer->place.slot;
    if (!p->overlaps[slot - HC_FIRST_BINDING].has_output) return false;

    const hc_binding *input = binding_at(p->sink, slot), *output = result->output;
    bool is_copied_onto_itself =
        hc_binding_address(input) + (uintptr_t)value->offset == hc_binding_address(output) &&
        value->stored == output->view.dtype && hc_same_layout(&value->tensor, &output->view);
    return !is_copied_onto_itself;
}

static hc_status copy_to_temporary(hc_eager_sink *sink, hc_eager_result *result) {
    hc_eager_value *copy;
    HC_TRY(hc_eager_add_copy(sink, result->value, result->output->view.dtype, &copy));
    if (result->is_misaligned) {
        copy->tensor = hc_dense(ACL_UINT8, HC_LIST((int64_t)hc_dense_bytes(&copy->tensor)));
        copy->stored = ACL_UINT8;
    }
    result->value = copy;
    return HC_OK;
}

static hc_status copy_to_output(hc_eager_sink *sink, const hc_eager_result *result) {
    destination to = destination_of(sink, result);
    if (result->is_misaligned) to.view = result->value->tensor;

    hc_eager_value *copy;
    HC_TRY(hc_eager_add_copy(sink, result->value, to.view.dtype, &copy));
    *hc_kernel_output(copy->buffer->writer->kernel, 0) = to.view;
    copy->buffer->place = to.place;
    return HC_OK;
}

static hc_status deliver_results(hc_eager_sink *sink) {
    hc_eager_result *result;
    size_t end = number_steps(sink);
    STAILQ_FOREACH(result, &sink->results, link) note_read(sink, result->value->buffer, end);
    placer p = {
        .sink = sink, .overlaps = hc_overlaps_find(sink->program, &sink->arena), .commits = true};
    if (!p.overlaps) return HC_NO_MEMORY;

    STAILQ_FOREACH(result, &sink->results, link) {
        if (!result->is_misaligned && place_value(&p, result->value, destination_of(sink, result)))
            result->value = NULL;
        else if (result->is_misaligned || is_endangered(&p, result))
            HC_TRY(copy_to_temporary(sink, result));
    }
    STAILQ_FOREACH(result, &sink->results, link)
    if (result->value) HC_TRY(copy_to_output(sink, result));
    return sink->emitter.status;
}

/* ---- The workspace ---- */

/* A temporary that the step reads last, and that can hold its first output. Otherwise NULL. */
static hc_eager_buffer *buffer_to_overwrite(const hc_eager_step *step) {
    const hc_kernel *k = step->kernel;
    hc_eager_buffer *buffer =
        k->overwrites == HC_NO_INPUT ? NULL : buffer_read(step, k->overwrites);
    if (!buffer || !buffer->lifetime || buffer->last_step != step->position) return NULL;
    for (int i = 0; i < k->input_count; i++)
        if (i != k->overwrites && buffer_read(step, i) == buffer) return NULL;

    const hc_tensor *in = &k->operands[k->overwrites], *out = hc_kernel_output(k, 0);
    bool lies_alike = step->inputs[k->overwrites]->offset == 0 && in->dtype == out->dtype &&
                      hc_same_layout(in, out);
    return lies_alike ? buffer : NULL;
}

/* Adds the lifetimes that begin at a planned step, and gives the end of the list. */
static hc_lifetime *add_lifetimes(hc_eager_step *step, hc_lifetime *next) {
    const hc_kernel *k = step->kernel;
    for (int i = 0; i < k->output_count; i++) {
        hc_eager_buffer *buffer = &step->outputs[i];
        if (buffer->place.slot != HC_WORKSPACE_SLOT) continue;

        const hc_eager_buffer *overwritten = i == 0 ? buffer_to_overwrite(step) : NULL;
        buffer->lifetime = overwritten ? overwritten->lifetime : next++;
        buffer->lifetime->last_step = buffer->last_step;
        if (overwritten) continue;
        buffer->lifetime->size = hc_dense_bytes(hc_kernel_output(k, i));
        buffer->lifetime->first_step = step->position;
    }

    if (!k->workspace) return next;
    step->scratch = next;
    *next = (hc_lifetime){
        .size = k->workspace, .first_step = step->position, .last_step = step->position};
    return next + 1;
}

static hc_status plan_steps(hc_eager_sink *sink) {
    size_t room = 0, size;
    hc_eager_step *step;
    TAILQ_FOREACH (step, &sink->steps, link) room += (size_t)step->kernel->output_count + 1;
    hc_lifetime *lifetimes = hc_arena_alloc(&sink->arena, room, sizeof *lifetimes),
                *end = lifetimes;
    if (!lifetimes) return HC_NO_MEMORY;

    TAILQ_FOREACH (step, &sink->steps, link) {
        if (!step->is_live) continue;
        HC_TRY(hc_kernel_plan(step->kernel));
        end = add_lifetimes(step, end);
    }

    HC_TRY(hc_plan_memory(lifetimes, (size_t)(end - lifetimes), &size));
    sink->program->workspace = size ? size + HC_BUFFER_ALIGNMENT : 0; /* it may come unaligned */
    return HC_OK;
}

static hc_status append_step(hc_eager_sink *sink, hc_eager_step *step, const char *prefix) {
    hc_kernel *k = step->kernel;
    char label[2 * LONGEST_LABEL];
    assert(strlen(prefix) < LONGEST_LABEL && strlen(k->op->name) < LONGEST_LABEL);
    stpcpy(stpcpy(stpcpy(label, prefix), "_"), k->op->name);

    hc_operand *operands;
    hc_status status = hc_program_append(sink->program->steps, k, label, &operands);
    if (status == HC_OK) locate_inputs(step, operands);
    step->kernel = NULL;
    HC_TRY(status);

    for (int i = 0; i < k->output_count; i++) {
        hc_eager_buffer *buffer = &step->outputs[i];
        if (buffer->lifetime) buffer->place.offset = (int64_t)buffer->lifetime->offset;
        operands[k->input_count + i] = buffer->place;
    }
    if (step->scratch)
        operands[hc_operand_count(k)] =
            (hc_operand){.slot = HC_WORKSPACE_SLOT, .offset = (int64_t)step->scratch->offset};

    for (int i = 0; i < hc_operand_count(k); i++) {
        hc_binding *binding = hc_kernel_uses(k, i) ? binding_at(sink, operands[i].slot) : NULL;
        if (binding)
            binding->alignment = HC_MAX(binding->alignment, hc_dtype_size(k->operands[i].dtype));
    }
    return HC_OK;
}

hc_status hc_eager_sink_finish(hc_eager_sink *sink, const char *label) {
    HC_TRY(sink->emitter.status);
    find_live_steps(sink);
    HC_TRY(deliver_results(sink));

    number_steps(sink); /* again, since some have gone and copies have come */
    HC_TRY(plan_steps(sink));

    sink->program->steps->slot_count = HC_FIRST_BINDING + sink->program->bindings.count;
    hc_eager_step *step;
    TAILQ_FOREACH (step, &sink->steps, link)
        if (step->is_live) HC_TRY(append_step(sink, step, label));
    return HC_OK;
}
