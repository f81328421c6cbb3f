/* Repeating a Loop's body, within a staged task. */
#include "graph/copy.h"
#include "graph/exec/staged.h"
#include "ops/transfer.h"
#include "runtime/stream.h"

typedef struct looper {
    const hc_runner *runner;
    const hc_stage_loop *loop;
    hc_live_list *outer;
    hc_live_list state;  /* the condition, then the carried values */
    hc_live_list pieces; /* of the stacks, trip by trip */
    size_t stack_count;
    int64_t trips;
} looper;

static hc_status append_scalar(const hc_runner *r, hc_live_list *list, hc_dtype dtype,
                               int64_t number) {
    HC_TRY(hc_live_allocate(r, list, hc_dense(dtype, 0, NULL)));
    hc_convert(list->tensors.items[list->tensors.count - 1].data, dtype, 1, &number, ACL_INT64, 1,
               1);
    return HC_OK;
}

static hc_status read_control(const hc_live_list *list, size_t index, const char *role,
                              int64_t *number) {
    const hc_tensor *t = &list->tensors.items[index];
    HC_REQUIRE(hc_elements(t) == 1, HC_INVALID, "its %s is %s, and must be one value", role,
               HC_SHAPE(t));
    hc_convert(number, ACL_INT64, 1, t->data, t->dtype, 1, 1);
    return HC_OK;
}

static hc_status gather_arguments(const looper *l, hc_live_list *arguments) {
    HC_TRY(append_scalar(l->runner, arguments, ACL_INT64, l->trips));
    HC_TRY(hc_live_copy(arguments, &l->state, 0, 1 + l->loop->carried));
    for (size_t i = 2 + l->loop->carried; i < l->loop->body->inputs.count; i++)
        HC_TRY(hc_live_copy(arguments, l->outer, l->loop->sources[i], 1));
    return HC_OK;
}

static hc_status make_trip(looper *l) {
    hc_live_list values = {0};
    hc_status status = gather_arguments(l, &values);
    hc_live_clear(&l->state);
    l->state = values;
    HC_TRY(status);
    HC_TRY(hc_run_graph(l->runner, l->loop->body, &l->state, false));
    l->trips++;
    return hc_live_copy(&l->pieces, &l->state, 1 + l->loop->carried, l->stack_count);
}

/* With no trip to go by, the shape of a piece comes from inference alone. */
static hc_tensor empty_stack(const looper *l, size_t output) {
    hc_dtype declared = l->loop->body->outputs.items[output].dtype;
    hc_tensor stack =
        hc_dense(declared == ACL_DT_UNDEFINED ? ACL_FLOAT : declared, 1, &(int64_t){0});
    hc_live_list arguments = {0};
    hc_graph *trial = NULL;
    if (gather_arguments(l, &arguments) == HC_OK &&
        hc_graph_specialize(l->loop->body, arguments.tensors.items, HC_GUESS_LEAST, &trial) ==
            HC_OK) {
        const hc_tensor *piece = &trial->outputs.items[output].value->tensor;
        if (hc_present(piece) && piece->rank < HC_MAX_RANK) stack = hc_view_insert(piece, 0);
        stack.dims[0] = 0;
    }
    hc_release(trial);
    hc_live_clear(&arguments);
    return hc_dense_like(&stack, stack.dtype);
}

static hc_status stack_pieces(const looper *l, size_t index) {
    if (!l->trips)
        return hc_live_allocate(l->runner, l->outer, empty_stack(l, 1 + l->loop->carried + index));
    const hc_tensor *first = &l->pieces.tensors.items[index];
    HC_REQUIRE(first->rank < HC_MAX_RANK, HC_INVALID, "a stack of %s has too many dimensions",
               HC_SHAPE(first));
    hc_tensor stack = hc_view_insert(first, 0);
    hc_stage *copy;
    stack.dims[0] = l->trips;
    HC_TRY(hc_live_allocate(l->runner, l->outer, hc_dense_like(&stack, stack.dtype)));
    HC_TRY(hc_stage_cache_get(l->runner->stages, l->loop->copier, first, &copy));
    hc_place target = l->outer->places.items[l->outer->places.count - 1];
    hc_status status = HC_OK;
    for (size_t i = index; i < l->pieces.places.count && status == HC_OK; i += l->stack_count) {
        const hc_tensor *piece = &l->pieces.tensors.items[i];
        status = hc_same_shape(piece, first) && piece->dtype == first->dtype
                     ? hc_run_plan(l->runner, copy, (hc_place[]){l->pieces.places.items[i], target})
                     : hc_fail(HC_INVALID, "it cannot stack %s and %s", HC_SHAPE(first),
                               HC_SHAPE(piece));
        target.offset += hc_dense_bytes(first);
    }
    hc_release(copy);
    return status;
}

/* A loop may have no end of its own. */
static hc_status check_interruption(const hc_run *run, int64_t started_at) {
    int64_t limit = hc_execute_timeout;
    HC_REQUIRE(!limit || hc_now() - started_at <= limit, HC_KERNEL_TIMEOUT,
               "it has passed the operator timeout");
    HC_REQUIRE(!hc_run_is_cancelled(run), HC_MODEL_FAILED, "its stream's work was dropped");
    return HC_OK;
}

static hc_status repeat(looper *l) {
    const size_t *sources = l->loop->sources;
    int64_t limit = INT64_MAX, goes_on = true, started_at = hc_now();
    bool tests = sources[1] != HC_NONE_SUCH;
    if (sources[0] != HC_NONE_SUCH) HC_TRY(read_control(l->outer, sources[0], "limit", &limit));
    HC_TRY(tests ? hc_live_copy(&l->state, l->outer, sources[1], 1)
                 : append_scalar(l->runner, &l->state, ACL_BOOL, true));
    for (size_t i = 0; i < l->loop->carried; i++)
        HC_TRY(hc_live_copy(&l->state, l->outer, sources[2 + i], 1));
    while (l->trips < limit) {
        if (tests || sources[0] == HC_NONE_SUCH)
            HC_TRY(read_control(&l->state, 0, "condition", &goes_on));
        if (!goes_on) break;
        HC_TRY(check_interruption(l->runner->run, started_at));
        HC_TRY(make_trip(l));
    }
    HC_TRY(hc_live_copy(l->outer, &l->state, 1, l->loop->carried));
    for (size_t i = 0; i < l->stack_count; i++) HC_TRY(stack_pieces(l, i));
    return HC_OK;
}

hc_status hc_run_loop(const hc_runner *r, const hc_stage_loop *loop, hc_live_list *values) {
    looper l = {r, loop, values, .stack_count = loop->body->outputs.count - 1 - loop->carried};
    hc_status status = repeat(&l);
    hc_live_clear(&l.state);
    hc_live_clear(&l.pieces);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "node \"%s\" (Loop)", loop->name);
}
