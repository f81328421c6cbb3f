#include "graph/inspect/inspection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "graph/inspect/dump.h"
#include "graph/inspect/overflow.h"
#include "graph/interruption.h"

enum { REMEMBERED_INPUTS = 64 };

struct hc_inspection {
    hc_object object;
    hc_arena arena;
    hc_model_names names;
    uint32_t model_id;
    bool is_watched;
    _Atomic uint64_t watched_inputs[REMEMBERED_INPUTS]; /* hashes of some that it has met */

    /* Where the source can be read again. The path is NULL for a model from memory. */
    const char *path;
    uint64_t checksum;
    size_t index;

    pthread_mutex_t lock; /* guards the rest */
    hc_graph *source;     /* NULL until it is wanted, and then never changed */
    uint64_t config_met;  /* the number of the latest dump config that listed it */
    uint64_t config_run, next_step;
};

static void destroy_inspection(void *self) {
    hc_inspection *inspection = self;
    hc_release(inspection->source);
    hc_arena_free(&inspection->arena);
    pthread_mutex_destroy(&inspection->lock);
    hc_free(inspection);
}

/* ---- Loading ---- */

static hc_status remember_file(hc_inspection *inspection, const char *path) {
    char resolved[PATH_MAX];
    const char *name = basename(path), *suffix = strrchr(name, '.');
    size_t length = suffix && strcmp(suffix, ".om") == 0 ? (size_t)(suffix - name) : strlen(name);

    inspection->names.file = hc_arena_printf(&inspection->arena, "%.*s", (int)length, name);
    inspection->path =
        hc_arena_printf(&inspection->arena, "%s", realpath(path, resolved) ? resolved : path);
    return inspection->names.file && inspection->path ? HC_OK : HC_NO_MEMORY;
}

static hc_status set_up(hc_inspection *inspection, hc_om *om) {
    inspection->names.graph =
        hc_arena_printf(&inspection->arena, "%s", hc_om_model_name(om, inspection->index));
    if (!inspection->names.graph) return HC_NO_MEMORY;
    if (om->path) HC_TRY(remember_file(inspection, om->path));

    hc_dump_config *config = hc_dump_config_current();
    bool is_dumped = config && hc_dump_find_model(config, inspection->names);
    hc_release(config);
    bool tool_watches = false;
    HC_NOTIFY(watches_models, &tool_watches);
    if (!is_dumped && !tool_watches) return HC_OK;

    HC_TRY(hc_om_read_source(om, inspection->index, &inspection->source));
    inspection->is_watched = tool_watches && hc_has_float16_nodes(inspection->source);
    return HC_OK;
}

hc_status hc_inspection_create(hc_om *om, size_t index, hc_inspection **result) {
    hc_inspection *inspection = hc_object_create(sizeof *inspection, destroy_inspection);
    if (!inspection) return HC_NO_MEMORY;
    pthread_mutex_init(&inspection->lock, NULL);
    inspection->checksum = om->checksum;
    inspection->index = index;

    hc_status status = set_up(inspection, om);
    if (status == HC_OK)
        *result = inspection;
    else
        hc_release(inspection);
    return status;
}

void hc_inspection_set_model_id(hc_inspection *inspection, uint32_t id) {
    inspection->model_id = id;
}

/* ---- The task ---- */

typedef struct inspection_task {
    hc_task task;
    hc_inspection *inspection;
    hc_dump_config *config; /* NULL if nothing is to be dumped */
    const char *dump_name;
    hc_tensor inputs[];
} inspection_task;

/* One evaluation. Its visitor has a context of its own. */
typedef struct pass {
    hc_status (*visit)(void *context, const hc_visit *visit);
    void *context;
    const hc_run *run;
    int64_t started_at;
} pass;

static hc_status visit_in_pass(void *context, const hc_visit *visit) {
    const pass *p = context;
    return p->visit(p->context, visit);
}

static hc_status before_trip(void *context) {
    const pass *p = context;
    return hc_run_check_interruption(p->run, p->started_at);
}

static hc_status evaluate(const inspection_task *self, hc_rounding_mode rounding, pass p) {
    p.started_at = hc_now();
    hc_evaluator evaluator = {
        .rounding = rounding, .visit = visit_in_pass, .before_trip = before_trip, .context = &p};
    return hc_evaluate(&evaluator, self->inspection->source, self->inputs);
}

/* If a node refuses its inputs, the execution that follows reports that as it always would. */
static bool is_left_to_execution(hc_status status) {
    return status == HC_INVALID || status == HC_UNSUPPORTED;
}

/* Steps count the model's executions under one config. */
static uint64_t take_step(hc_inspection *inspection, const hc_dump_config *config) {
    pthread_mutex_lock(&inspection->lock);
    if (inspection->config_run != config->number) inspection->next_step = 0;
    inspection->config_run = config->number;
    uint64_t step = inspection->next_step++;
    pthread_mutex_unlock(&inspection->lock);
    return step;
}

static hc_status dump_tensors(const inspection_task *self, const hc_run *run) {
    hc_inspection *inspection = self->inspection;
    uint64_t step = take_step(inspection, self->config);
    if (!hc_dump_config_has_step(self->config, step)) return HC_OK;

    hc_dump dump = {.config = self->config, .names = inspection->names};
    int length = snprintf(dump.folder, sizeof dump.folder, "%s/%d/%s/%" PRIu32 "/%" PRIu64,
                          self->config->folder, run->device, hc_file_word_of(self->dump_name).text,
                          inspection->model_id, step);
    HC_REQUIRE(length < (int)sizeof dump.folder, HC_CANNOT_WRITE, "the folder's path is too long");

    hc_status status = evaluate(self, HC_ROUND_AS_HERE,
                                (pass){.visit = hc_dump_visit, .context = &dump, .run = run});
    if (!is_left_to_execution(status)) return status;
    hc_dump_warn("%s ends early, at %s", dump.folder, hc_message());
    return HC_OK;
}

/* The same inputs would give the same findings. Timing loops, for one, repeat theirs. */
static bool has_new_inputs(const inspection_task *self) {
    uint64_t hash = 1;
    for (size_t i = 0; i < self->task.access_count; i++) {
        const hc_tensor *t = &self->inputs[i];
        hash = XXH3_64bits_withSeed(t->dims, (size_t)t->rank * sizeof *t->dims, hash);
        hash = XXH3_64bits_withSeed(t->data, hc_dense_bytes(t), hash);
    }
    _Atomic uint64_t *remembered = &self->inspection->watched_inputs[hash % REMEMBERED_INPUTS];
    return atomic_exchange(remembered, hash) != hash;
}

static hc_status watch_float16(const inspection_task *self, const hc_run *run) {
    if (!has_new_inputs(self)) return HC_OK;

    hc_model_names names = self->inspection->names;
    hc_overflow_search search = {0};
    hc_status status = evaluate(self, HC_ROUND_NOTHING,
                                (pass){.visit = hc_overflow_visit, .context = &search, .run = run});
    hc_overflow_report(&search, names.file ? names.file : names.graph, run);
    hc_free(search.nodes.items);
    return is_left_to_execution(status) ? HC_OK : status;
}

static hc_status run_inspection(hc_task *task, hc_run *run) {
    inspection_task *self = (inspection_task *)task;
    if (self->config) HC_TRY(dump_tensors(self, run));
    return self->inspection->is_watched ? watch_float16(self, run) : HC_OK;
}

static void destroy_task(hc_task *task) {
    inspection_task *self = (inspection_task *)task;
    hc_release(self->inspection);
    hc_release(self->config);
    hc_task_free(task);
}

/* As a composite, its accesses are not checked: the execution's own are the same. */
static const hc_task_type inspection_type = {.name = "inspection",
                                             .traits = HC_TASK_COMPOSITE,
                                             .run = run_inspection,
                                             .destroy = destroy_task};

/* ---- Before an execution ---- */

static hc_status read_source_again(hc_inspection *inspection) {
    HC_REQUIRE(inspection->path, HC_INVALID, "it came from memory");
    hc_om *om;
    HC_TRY(hc_om_open_file(inspection->path, &om));
    hc_status status = om->checksum == inspection->checksum
                           ? hc_om_read_source(om, inspection->index, &inspection->source)
                           : hc_fail(HC_INVALID, "%s has changed", inspection->path);
    hc_release(om);
    return status;
}

/* The first time that a config lists the model, this says what it will not get. */
static hc_status meet_config(hc_inspection *inspection, const hc_dump_config *config,
                             const char *name) {
    if (inspection->config_met == config->number) return HC_OK;
    hc_status status = inspection->source ? HC_OK : read_source_again(inspection);
    if (status == HC_NO_MEMORY) return status;
    inspection->config_met = config->number;

    if (status != HC_OK) {
        hc_dump_warn("\"%s\" is not dumped, since it was loaded before dumping began, and %s", name,
                     hc_message());
        return HC_OK;
    }
    const hc_graph *source = inspection->source;
    if (source->nodes.count && !hc_graph_first_open(source))
        hc_dump_warn("\"%s\" has only its fused nodes; convert it again to get them all", name);
    hc_dump_check_layers(config, inspection->names, source);
    return HC_OK;
}

/* Leaves *name NULL unless the model is to be dumped, and can be. */
static hc_status prepare_dump(hc_inspection *inspection, hc_dump_config *config,
                              const char **name) {
    *name = config ? hc_dump_find_model(config, inspection->names) : NULL;
    if (!*name) return HC_OK;

    pthread_mutex_lock(&inspection->lock);
    hc_status status = meet_config(inspection, config, *name);
    if (!inspection->source) *name = NULL;
    pthread_mutex_unlock(&inspection->lock);
    return status;
}

static hc_status create_task(hc_inspection *inspection, hc_dump_config *config, size_t input_count,
                             inspection_task **result) {
    const char *dump_name;
    HC_TRY(prepare_dump(inspection, config, &dump_name));
    if (!dump_name && !inspection->is_watched) return HC_OK;
    HC_REQUIRE(inspection->source->inputs.count == input_count, HC_MODEL_FAILED,
               "the model is damaged: its source graph has other inputs");

    inspection_task *self = hc_task_create(
        &inspection_type, sizeof *self + input_count * sizeof(hc_tensor), input_count);
    if (!self) return HC_NO_MEMORY;
    self->task.label = dump_name ? "dump" : "float16 check";
    self->inspection = hc_retain(inspection);
    self->config = dump_name ? hc_retain(config) : NULL;
    self->dump_name = dump_name;
    *result = self;
    return HC_OK;
}

hc_status hc_inspection_task(hc_inspection *inspection, size_t input_count, hc_task **task,
                             hc_tensor **inputs) {
    inspection_task *self = NULL;
    hc_dump_config *config = hc_dump_config_current();
    hc_status status = create_task(inspection, config, input_count, &self);
    hc_release(config);

    *task = self ? &self->task : NULL;
    *inputs = self ? self->inputs : NULL;
    return status;
}
