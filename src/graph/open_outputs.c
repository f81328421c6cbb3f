/* Shapes come from range inference. Types do not depend on lengths, so they are read from a copy of
 * the graph for some sample shape, which also shows early what we cannot do. Where no sample fits,
 * they come from the rules in types.c. */
#include "graph/open_outputs.h"

#include "graph/copy.h"
#include "graph/range/range.h"
#include "graph/types.h"

/* What a free dimension tries. Images and sound need some size to get through. */
static const int64_t sample_sizes[] = {1, 2, 64, 640};

/* A batch stays small. The last attempt takes the upper bound, if there is one. */
static int64_t sample_size(const hc_shape_range *range, int axis, size_t attempt) {
    bool is_batch = axis == 0 && range->rank > 1;
    int64_t size = is_batch ? (int64_t)attempt + 1 : sample_sizes[attempt];

    int64_t high = range->high[axis];
    bool is_last = attempt + 1 == HC_COUNT(sample_sizes);
    if (high != HC_NO_BOUND && (is_last || size > high)) size = high;
    return HC_MAX(size, range->low[axis]);
}

static void choose_sample(const hc_graph *graph, const hc_shape_range *ranges, size_t attempt,
                          hc_tensor *sample) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        sample[i] = (hc_tensor){.dtype = graph->inputs.items[i].dtype, .rank = ranges[i].rank};
        for (int d = 0; d < sample[i].rank; d++)
            sample[i].dims[d] = sample_size(&ranges[i], d, attempt);
    }
}

static hc_status take_types(hc_graph *graph, const hc_tensor *sample, hc_guess guess) {
    hc_graph *copy;
    HC_TRY(hc_graph_specialize(graph, sample, guess, &copy));
    for (size_t i = 0; i < copy->outputs.count; i++)
        if (!hc_is_open(copy->outputs.items[i].value))
            graph->outputs.items[i].dtype = copy->outputs.items[i].dtype;
    hc_release(copy);
    return HC_OK;
}

static bool has_all_types(const hc_graph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i].dtype == ACL_DT_UNDEFINED) return false;
    return true;
}

/* A failure may be the sample's fault, since nothing says how the free dimensions relate, or the
 * fault of a guess. `any_fits` says whether some attempt got through. */
static hc_status find_types(hc_graph *graph, const hc_shape_range *ranges, hc_tensor *sample,
                            bool *any_fits) {
    *any_fits = false;
    for (size_t attempt = 0; attempt < HC_COUNT(sample_sizes); attempt++) {
        choose_sample(graph, ranges, attempt, sample);
        bool is_first = attempt == 0;
        hc_status status = take_types(graph, sample, is_first ? HC_GUESS_LEAST : HC_GUESS_MOST);
        if (status == HC_NO_MEMORY || (status == HC_UNSUPPORTED && is_first)) return status;

        if (status == HC_OK) *any_fits = true;
        if (*any_fits && has_all_types(graph)) break;
    }
    return HC_OK;
}

/* ---- Sizes that the export fixed, and that --input_shape has freed ---- */

/* The last is the likeliest to suit a model, so its failure is the one to report. */
typedef enum trial { EXPORTED, LEAST, MOST, ONE_MORE, DOUBLED, TRIALS } trial;

static int64_t trial_size(trial which, int64_t exported, int64_t low, int64_t high) {
    if (which == EXPORTED) return exported;
    const int64_t sizes[] = {
        [DOUBLED] = 2 * exported, [ONE_MORE] = exported + 1, [LEAST] = low, [MOST] = high};
    int64_t size = HC_MAX(sizes[which], HC_MAX(low, 1));
    return high == HC_NO_BOUND ? size : HC_MIN(size, high);
}

/* Gives how many of the sample's sizes now differ from the export's. */
static int set_freed_sizes(const hc_graph *graph, const hc_graph *source, trial which,
                           hc_tensor *sample) {
    int changed = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const hc_shape_range *now = &graph->inputs.items[i].range;
        const hc_shape_range *own = &source->inputs.items[i].range;
        for (int d = 0; d < own->rank && !graph->inputs.items[i].has_aipp; d++) {
            if (own->low[d] != own->high[d] || now->low[d] == now->high[d]) continue;
            sample[i].dims[d] = trial_size(which, own->low[d], now->low[d], now->high[d]);
            changed += sample[i].dims[d] != own->low[d];
        }
    }
    return changed;
}

static hc_status try_sample(hc_graph *graph, const hc_tensor *sample) {
    hc_graph *copy;
    HC_TRY(hc_graph_specialize(graph, sample, HC_NO_GUESS, &copy));
    hc_release(copy);
    return HC_OK;
}

/* Fails if a sample fits with the export's sizes, and with none of the others that are tried. */
static hc_status check_freed_sizes(hc_graph *graph, const hc_graph *source,
                                   const hc_shape_range *ranges, hc_tensor *sample) {
    hc_status status = HC_INVALID;
    for (size_t attempt = 0; attempt < HC_COUNT(sample_sizes) && status == HC_INVALID; attempt++) {
        choose_sample(graph, ranges, attempt, sample);
        set_freed_sizes(graph, source, EXPORTED, sample);
        status = try_sample(graph, sample);
    }
    if (status != HC_OK) return status == HC_NO_MEMORY ? status : HC_OK;

    for (trial which = LEAST; which < TRIALS; which++) {
        if (set_freed_sizes(graph, source, which, sample) == 0) continue;
        status = try_sample(graph, sample);
        if (status != HC_INVALID) return status;
    }
    if (status == HC_OK) return HC_OK;
    return hc_fail_within(status, "--input_shape frees a size that the model needs as exported");
}

/* ---- Describing the outputs ---- */

/* With fixed inputs any failure is the model's, and all that the data does not decide is exact. */
static hc_status infer_for_fixed(hc_graph *graph, const hc_shape_range *inputs, hc_tensor *sample,
                                 hc_shape_range *outputs) {
    hc_graph *exact;
    choose_sample(graph, inputs, 0, sample);
    HC_TRY(hc_graph_specialize(graph, sample, HC_NO_GUESS, &exact));
    hc_status status = hc_infer_ranges(exact, inputs, outputs);
    hc_release(exact);
    return status;
}

/* Where the inputs are bounded and a size still is not, the data decides it, and only the model can
 * say what it will be. Elsewhere a declared size is often left over from the export's example. */
static void take_declared(hc_shape_range *inferred, const hc_shape_range *declared) {
    hc_shape_range result = inferred->rank == HC_ANY_RANK ? *declared : *inferred;
    for (int d = 0; d < result.rank && declared->rank == result.rank; d++) {
        if (result.high[d] != HC_NO_BOUND) continue;
        result.low[d] = declared->low[d];
        result.high[d] = declared->high[d];
    }
    if (hc_range_check(&result) == HC_OK) *inferred = result;
}

static bool has_rank(const hc_shape_range *range) {
    return range->rank != HC_ANY_RANK;
}

static bool all_inputs(const hc_graph *graph, const hc_shape_range *inputs,
                       bool (*holds)(const hc_shape_range *)) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!holds(&inputs[i])) return false;
    return true;
}

static hc_status describe_for(hc_graph *graph, const hc_compile_options *options,
                              const hc_shape_range *inputs, hc_tensor *sample,
                              hc_shape_range *outputs) {
    bool are_fixed = all_inputs(graph, inputs, hc_range_is_fixed);
    HC_TRY(are_fixed ? infer_for_fixed(graph, inputs, sample, outputs)
                     : hc_infer_ranges(graph, inputs, outputs));

    if (all_inputs(graph, inputs, hc_range_is_bounded))
        for (size_t i = 0; i < graph->outputs.count; i++)
            take_declared(&outputs[i], &graph->outputs.items[i].range);

    if (!all_inputs(graph, inputs, has_rank)) return HC_OK;
    bool any_fits;
    HC_TRY(find_types(graph, inputs, sample, &any_fits));
    if (!any_fits && !are_fixed)
        hc_compile_note(
            options,
            "the shapes will first be checked at run time, since those tried did not fit: %s",
            hc_message());
    return HC_OK;
}

/* Leaves in `outputs` the ranges that the gears span. */
static hc_status describe_gears(hc_graph *graph, const hc_compile_options *options,
                                hc_tensor *sample, hc_shape_range *outputs) {
    const hc_gears *gears = &graph->gears;
    size_t input_count = graph->inputs.count, output_count = graph->outputs.count;
    for (size_t g = 0; g < gears->count; g++) {
        hc_compile_progress(options, "Checking gears", g, gears->count);
        hc_shape_range *inputs = gears->shapes + g * (input_count + output_count);
        hc_shape_range *own = inputs + input_count;
        hc_status status = describe_for(graph, options, inputs, sample, own);
        if (status != HC_OK)
            return hc_fail_within(status, "the gear %s",
                                  HC_DIMS(gears->keys + g * gears->width, gears->width));

        for (size_t i = 0; i < output_count; i++) {
            if (g == 0) outputs[i] = own[i];
            hc_range_include(&outputs[i], &own[i]);
        }
    }
    return HC_OK;
}

hc_status hc_describe_open_outputs(hc_graph *graph, const hc_graph *source,
                                   const hc_compile_options *options) {
    size_t input_count = graph->inputs.count, output_count = graph->outputs.count;
    hc_shape_range *inputs = hc_arena_alloc(&graph->arena, input_count, sizeof *inputs);
    hc_shape_range *outputs = hc_arena_alloc(&graph->arena, output_count, sizeof *outputs);
    hc_tensor *sample = hc_arena_alloc(&graph->arena, input_count, sizeof *sample);
    if (!inputs || !outputs || !sample) return HC_NO_MEMORY;

    for (size_t i = 0; i < input_count; i++) inputs[i] = graph->inputs.items[i].range;
    if (options->replaces_sizes && !graph->gears.count && all_inputs(graph, inputs, has_rank))
        HC_TRY(check_freed_sizes(graph, source, inputs, sample));
    HC_TRY(graph->gears.count ? describe_gears(graph, options, sample, outputs)
                              : describe_for(graph, options, inputs, sample, outputs));
    if (!has_all_types(graph)) HC_TRY(hc_infer_output_types(graph));

    for (size_t i = 0; i < output_count; i++) {
        hc_port *port = &graph->outputs.items[i];
        port->range = outputs[i];
        HC_REQUIRE(
            port->dtype != ACL_DT_UNDEFINED, HC_INVALID,
            "the model does not give the type of the output \"%s\"; set it with --output_type",
            port->name);
    }
    return HC_OK;
}
