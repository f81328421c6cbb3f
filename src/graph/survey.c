#include "graph/survey.h"

#include "graph/copy.h"

/* A dimension with no bound tries each of these. Images and sound need some size to get through. */
static const int64_t trial_sizes[] = {1, 2, 64, 640};

typedef struct finding {
    hc_shape_range range;
    int trials;
    bool has_largest;
} finding;

typedef struct survey {
    hc_graph *graph;
    const hc_compile_options *options;
    hc_shape_range *inputs;
    hc_tensor *sample;
    hc_shape_range *tried; /* for each input: what the samples that passed have covered */
    finding *findings;
} survey;

static void choose_sample(survey *s, size_t trial, bool largest) {
    for (size_t i = 0; i < s->graph->inputs.count; i++) {
        const hc_shape_range *range = &s->inputs[i];
        hc_tensor *t = &s->sample[i];
        *t = (hc_tensor){s->graph->inputs.items[i].dtype, range->rank};
        for (int d = 0; d < range->rank; d++) {
            int64_t size = HC_MAX(
                d == 0 && range->rank > 1 ? (int64_t)trial + 1 : trial_sizes[trial], range->low[d]);
            t->dims[d] = range->high[d] == HC_NO_BOUND ? size
                         : largest                     ? range->high[d]
                                   : HC_MIN(size, HC_MAX(range->high[d] - 1, range->low[d]));
        }
    }
}

static hc_status try_sample(survey *s, hc_guess guess, bool largest) {
    hc_graph *trial;
    HC_TRY(hc_graph_specialize(s->graph, s->sample, guess, &trial));
    for (size_t i = 0; i < trial->outputs.count; i++) {
        const hc_port *port = &trial->outputs.items[i];
        finding *f = &s->findings[i];
        if (hc_is_open(port->value)) continue;
        s->graph->outputs.items[i].dtype = port->dtype;
        if (f->trials++)
            hc_range_include(&f->range, &port->range);
        else
            f->range = port->range;
        f->has_largest |= largest;
    }
    hc_release(trial);
    return HC_OK;
}

static void record_sample(survey *s, bool is_first) {
    for (size_t i = 0; i < s->graph->inputs.count; i++) {
        hc_shape_range sample = hc_range_of(&s->sample[i]);
        if (is_first) s->tried[i] = sample;
        hc_range_include(&s->tried[i], &sample);
    }
}

static bool has_varied_all(const survey *s) {
    for (size_t i = 0; i < s->graph->inputs.count; i++)
        for (int d = 0; d < s->inputs[i].rank; d++)
            if (s->inputs[i].low[d] != s->inputs[i].high[d] &&
                s->tried[i].low[d] == s->tried[i].high[d])
                return false;
    return true;
}

/* A dimension counts as fixed if it stayed so while all that can vary did, or if the model says so.
 */
static hc_shape_range conclude(const finding *f, const hc_shape_range *declared, bool bounded,
                               bool varied) {
    if (!f->trials) return *declared;
    hc_shape_range range = f->range;
    for (int d = 0; d < range.rank; d++) {
        bool is_declared = declared->rank == range.rank && declared->low[d] == range.low[d] &&
                           declared->high[d] == range.high[d];
        if (range.low[d] == range.high[d] && ((f->trials > 1 && varied) || is_declared)) continue;
        range.low[d] = 0;
        if (!bounded || !f->has_largest) range.high[d] = HC_NO_BOUND;
    }
    return range;
}

/* With fixed inputs, any failure short of a guess is the model's. Otherwise the sample may be at
 * fault, since nothing says how the free dimensions relate. */
static hc_status survey_ranges(survey *s, hc_shape_range *outputs) {
    bool fixed = true, bounded = true, ranked = true, passed = false;
    for (size_t i = 0; i < s->graph->inputs.count; i++) {
        fixed &= hc_range_is_fixed(&s->inputs[i]);
        bounded &= hc_range_is_bounded(&s->inputs[i]);
        ranked &= s->inputs[i].rank != HC_ANY_RANK;
    }
    for (size_t i = 0; i < s->graph->outputs.count; i++) s->findings[i] = (finding){0};
    if (fixed) {
        hc_graph *exact;
        choose_sample(s, 0, false);
        HC_TRY(hc_graph_specialize(s->graph, s->sample, HC_NO_GUESS, &exact));
        hc_release(exact);
    }
    for (size_t t = 0, trials = !ranked ? 0 : fixed ? 2 : HC_COUNT(trial_sizes); t < trials; t++) {
        choose_sample(s, t, t + 1 == trials);
        hc_status status = try_sample(s, t ? HC_GUESS_MOST : HC_GUESS_LEAST, t + 1 == trials);
        if (status == HC_NO_MEMORY || (status == HC_UNSUPPORTED && t == 0)) return status;
        if (status == HC_OK) record_sample(s, !passed);
        passed |= status == HC_OK;
    }
    if (ranked && !fixed && !passed)
        hc_compile_note(
            s->options,
            "the shapes will first be checked at run time, since those tried did not fit: %s",
            hc_message());
    bool varied = passed && has_varied_all(s);
    for (size_t i = 0; i < s->graph->outputs.count; i++)
        outputs[i] = conclude(&s->findings[i], &s->graph->outputs.items[i].range, bounded, varied);
    return HC_OK;
}

static hc_status survey_gears(survey *s, hc_shape_range *outputs) {
    const hc_gears *gears = &s->graph->gears;
    size_t inputs = s->graph->inputs.count, count = s->graph->outputs.count;
    for (size_t g = 0; g < gears->count; g++) {
        hc_compile_progress(s->options, "Checking gears", g, gears->count);
        s->inputs = gears->shapes + g * (inputs + count);
        hc_status status = survey_ranges(s, s->inputs + inputs);
        if (status != HC_OK)
            return hc_fail_within(status, "the gear %s",
                                  HC_DIMS(gears->keys + g * gears->width, gears->width));
        for (size_t i = 0; i < count; i++) {
            if (g == 0) outputs[i] = s->inputs[inputs + i];
            hc_range_include(&outputs[i], &s->inputs[inputs + i]);
        }
    }
    return HC_OK;
}

hc_status hc_survey_outputs(hc_graph *graph, const hc_compile_options *options) {
    size_t inputs = graph->inputs.count, outputs = graph->outputs.count;
    hc_shape_range *ranges = hc_arena_alloc(&graph->arena, 2 * inputs + outputs, sizeof *ranges);
    survey s = {graph,  options,
                ranges, hc_arena_alloc(&graph->arena, inputs, sizeof(hc_tensor)),
                NULL,   hc_arena_alloc(&graph->arena, outputs, sizeof(finding))};
    if (!ranges || !s.sample || !s.findings) return HC_NO_MEMORY;
    s.tried = ranges + inputs + outputs;
    for (size_t i = 0; i < inputs; i++) ranges[i] = graph->inputs.items[i].range;
    HC_TRY(graph->gears.count ? survey_gears(&s, ranges + inputs)
                              : survey_ranges(&s, ranges + inputs));
    for (size_t i = 0; i < outputs; i++) {
        hc_port *port = &graph->outputs.items[i];
        port->range = ranges[inputs + i];
        HC_REQUIRE(
            port->dtype != ACL_DT_UNDEFINED, HC_INVALID,
            "the model does not give the type of the output \"%s\"; set it with --output_type",
            port->name);
    }
    return HC_OK;
}
