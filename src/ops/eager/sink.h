/* The sink that builds an eager program. A front end takes a value for each input binding, emits
 * operations, and names a value for each output binding. The program then behaves as if it read all
 * its inputs before it wrote any output, however they overlap.
 *
 * Views and widening cost no step. A step that nothing needs is dropped. A result is written where
 * the caller wants it, unless that would spoil an input, and is otherwise copied there at the
 * end. */
#pragma once

#include "ops/compose/emitter.h"
#include "ops/eager/program.h"

typedef struct hc_eager_step hc_eager_step;
typedef struct hc_eager_result hc_eager_result;

/* It points into itself, so it must not be moved. */
typedef struct hc_eager_sink {
    hc_emitter emitter;
    hc_eager_program *program;
    TAILQ_HEAD(hc_eager_steps, hc_eager_step) steps;
    STAILQ_HEAD(, hc_eager_result) results;
    hc_arena arena;
    _Alignas(
        max_align_t) char first_chunk[4096]; /* so that a small call takes nothing from the heap */
} hc_eager_sink;

/* The program has its bindings, and no steps yet. hc_eager_sink_clear must follow. */
void hc_eager_sink_begin(hc_eager_sink *sink, hc_eager_program *program);
/* Plans the steps and the workspace, and gives the emitter's failure if there was one. Profilers
 * show each step as LABEL_OPERATOR. */
hc_status hc_eager_sink_finish(hc_eager_sink *sink, const char *label);
void hc_eager_sink_clear(hc_eager_sink *sink);

/* ---- These take the emitter of an eager sink ---- */

hc_value hc_eager_input(hc_emitter *e, const hc_binding *input);
/* The value has the output's shape, and is converted to its type. An output may be misaligned only
 * if it is dense and this says so. */
void hc_eager_output(hc_emitter *e, const hc_binding *output, hc_value value,
                     bool may_be_misaligned);

/* How a value was trimmed. The value itself has the shape that it had before. */
typedef struct hc_trim {
    hc_value count; /* of the places that are kept, or NULL if it was not trimmed */
    int axis;
} hc_trim;

hc_trim hc_eager_trim_of(hc_value value);
/* Of the same shape as a trimmed value: the elements that are kept, with no gaps, and then
 * zeros. */
hc_value hc_eager_packed(hc_emitter *e, hc_value trimmed);
/* Has each launch pass a trim to `report`, from whichever thread runs it. The program keeps the
 * listener, which is an hc_object. */
typedef void hc_trim_report(void *listener, int axis, int64_t count);
void hc_eager_report(hc_emitter *e, hc_trim trim, hc_trim_report *report, void *listener);
