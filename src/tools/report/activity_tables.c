/* A process's totals, and the tables that have a row for each task. Columns are the vendor's. */
#include "tools/report/activity.h"
#include "tools/report/table.h"

#define NONE "N/A"
#define CORE "AI_CPU"
#define CLOCK "CPU time"

/* Takes over the items. */
static void *give_out(hc_activity *a, void *items) {
    hc_free(a->given_out);
    return a->given_out = items;
}

/* ---- Totals ---- */

typedef HC_MAP(hc_totals) totals_map;

static int64_t time_waiting(const hc_activity *a, const hc_recorded_task *task) {
    hc_task_kind kind = hc_description_of(a, task)->kind;
    if (kind == HC_WAITING_TASK) return task->end - task->start;
    return kind == HC_COMMUNICATION_TASK ? hc_peers_arrived(task) - task->start : 0;
}

/* `one` has the key, and the time spent waiting. The deviations are by Welford's method. */
static hc_status add_time(totals_map *map, hc_totals one, int64_t time) {
    uint64_t key[] = {one.name, one.detail, (uint64_t)one.device};
    hc_name index;
    HC_TRY(HC_MAP_ADD(map, key, &index));
    hc_totals *totals = &map->items[index];
    if (totals->count == 0)
        *totals = (hc_totals){
            .name = one.name, .detail = one.detail, .device = one.device, .least = time};

    double mean_before = totals->count ? totals->total / (double)totals->count : 0;
    totals->count++;
    totals->total += (double)time;
    double mean = totals->total / (double)totals->count;
    totals->squared_deviations += ((double)time - mean_before) * ((double)time - mean);
    totals->least = HC_MIN(totals->least, time);
    totals->most = HC_MAX(totals->most, time);
    totals->waiting += one.waiting;
    return HC_OK;
}

static hc_status total_calls(const hc_activity *a, totals_map *map) {
    HC_FOREACH (call, &a->calls) {
        hc_totals one = {.name = a->names.items[call->name].key};
        HC_TRY(add_time(map, one, call->end - call->start));
    }
    return HC_OK;
}

static hc_status total_tasks(const hc_activity *a, totals_map *map) {
    HC_FOREACH (task, &a->tasks) {
        hc_totals one = {.name = a->names.items[task->name].key,
                         .detail = hc_description_of(a, task)->key,
                         .device = a->queues.items[task->queue].device,
                         .waiting = (double)time_waiting(a, task)};
        HC_TRY(add_time(map, one, task->end - task->start));
    }
    return HC_OK;
}

hc_status hc_activity_totals(hc_activity *a, bool of_calls, const hc_totals **totals,
                             size_t *count) {
    totals_map map = {0};
    hc_status status = of_calls ? total_calls(a, &map) : total_tasks(a, &map);
    hc_names_clear(&map.keys);
    *totals = give_out(a, map.items);
    *count = map.count;
    return status;
}

hc_status hc_activity_stream_use(hc_activity *a, const hc_stream_use **result, size_t *count) {
    hc_stream_use *uses = give_out(a, hc_alloc_array(a->queues.count + 1, sizeof *uses));
    if (!uses) return HC_NO_MEMORY;
    for (size_t i = 0; i < a->queues.count; i++)
        uses[i] = (hc_stream_use){.device = a->queues.items[i].device,
                                  .stream = a->queues.items[i].stream,
                                  .first = INT64_MAX};

    HC_FOREACH (task, &a->tasks) {
        hc_stream_use *use = &uses[task->queue];
        use->first = HC_MIN(use->first, task->start);
        use->last = HC_MAX(use->last, task->end);
        if (task->level == 0) use->occupied += (double)(task->end - task->start);
        use->waiting += (double)time_waiting(a, task);
    }

    *count = 0;
    for (size_t i = 0; i < a->queues.count; i++)
        if (uses[i].stream != HC_NO_STREAM && uses[i].first != INT64_MAX)
            uses[(*count)++] = uses[i];
    *result = uses;
    return HC_OK;
}

hc_status hc_activity_collectives(hc_activity *a, const hc_collective_times **collectives,
                                  size_t *count) {
    HC_VECTOR(hc_collective_times) found = {0};
    hc_status status = HC_OK;
    HC_FOREACH (task, &a->tasks) {
        if (status != HC_OK || hc_description_of(a, task)->kind != HC_COMMUNICATION_TASK) continue;
        status = HC_PUSH(&found, (hc_collective_times){a->names.items[task->name].key, task->start,
                                                       hc_peers_arrived(task), task->end});
    }
    *collectives = give_out(a, found.items);
    *count = found.count;
    return status;
}

/* ---- A row for each task ---- */

static void cell_task_number(hc_table *table, const hc_recorded_task *task) {
    const uint64_t position_bits = (UINT64_C(1) << 48) - 1;
    hc_cell_integer(table, (int64_t)(task->id & position_bits));
}

static void cell_if(hc_table *table, bool is_known, int64_t number) {
    if (is_known)
        hc_cell_integer(table, number);
    else
        hc_cell_text(table, NONE);
}

static void cell_microseconds(hc_table *table, int64_t nanoseconds) {
    hc_cell_real(table, (double)nanoseconds / 1000);
}

static void end_row(hc_table *table, const hc_activity *a) {
    hc_cell_integer(table, a->pid);
    hc_cell_text(table, CLOCK);
    hc_row_end(table);
}

static hc_status fill_task_time(const hc_activity *a, hc_table *table) {
    HC_FOREACH (task, &a->tasks) {
        const hc_activity_description *d = hc_description_of(a, task);
        const hc_task_queue *queue = &a->queues.items[task->queue];
        if (d->kind == HC_LAUNCH_TASK || d->kind == HC_SEGMENT_TASK) continue;

        hc_cell_integer(table, queue->device);
        hc_cell_text(table, a->names.items[task->name].text);
        hc_cell_text(table, *d->texts.operator_name ? CORE : d->texts.task_type);
        cell_if(table, queue->stream != HC_NO_STREAM, queue->stream);
        cell_task_number(table, task);
        cell_microseconds(table, task->end - task->start);
        hc_cell_exact_microseconds(table, task->start + a->offset);
        hc_cell_exact_microseconds(table, task->end + a->offset);
        end_row(table, a);
    }
    return HC_OK;
}

typedef struct queue_state {
    int64_t launch;   /* how many of its name there had been with its latest, or 0 */
    int64_t last_end; /* of an operator or a collective, or 0 */
} queue_state;

static void add_operator_row(const hc_activity *a, const hc_recorded_task *task,
                             const queue_state *state, hc_table *table) {
    const hc_task_description *d = &hc_description_of(a, task)->texts;
    const hc_task_queue *queue = &a->queues.items[task->queue];
    const char *name = a->names.items[task->name].text;
    bool is_operator = *d->operator_name;

    hc_cell_integer(table, queue->device);
    hc_cell_text(table, *d->program ? d->program : NONE);
    hc_cell_text(table, NONE);
    cell_task_number(table, task);
    cell_if(table, queue->stream != HC_NO_STREAM, queue->stream);
    cell_if(table, is_operator && state->launch, state->launch);
    hc_cell_text(table, name);
    hc_cell_text(table, is_operator ? d->operator_name : name);
    hc_cell_text(table, "static");
    hc_cell_text(table, is_operator ? CORE : "COMMUNICATION");

    hc_cell_exact_microseconds(table, task->start + a->offset);
    cell_microseconds(table, task->end - task->start);
    cell_microseconds(table, state->last_end ? task->start - state->last_end : 0);

    const char *rest[] = {NONE,
                          NONE,
                          "NO",
                          d->input_shapes,
                          d->input_types,
                          d->input_formats,
                          d->output_shapes,
                          d->output_types,
                          d->output_formats,
                          NONE,
                          NONE,
                          NONE};
    for (size_t i = 0; i < HC_COUNT(rest); i++) hc_cell_text(table, rest[i]);
    end_row(table, a);
}

static void add_operator_rows(const hc_activity *a, int64_t *launches, queue_state *states,
                              hc_table *table) {
    HC_FOREACH (task, &a->tasks) {
        const hc_activity_description *d = hc_description_of(a, task);
        queue_state *state = &states[task->queue];
        if (d->kind == HC_LAUNCH_TASK) state->launch = ++launches[task->name];
        if (!*d->texts.operator_name && d->kind != HC_COMMUNICATION_TASK) continue;

        add_operator_row(a, task, state, table);
        state->last_end = task->end;
    }
}

static hc_status fill_op_summary(const hc_activity *a, hc_table *table) {
    int64_t *launches = hc_alloc_array(a->names.count + 1, sizeof *launches);
    queue_state *states = hc_alloc_array(a->queues.count + 1, sizeof *states);
    hc_status status = launches && states ? HC_OK : HC_NO_MEMORY;
    if (status == HC_OK) add_operator_rows(a, launches, states, table);
    hc_free(launches);
    hc_free(states);
    return status;
}

static hc_status write_table(const hc_activity *const *activities, size_t count, int fd,
                             const char *columns,
                             hc_status (*fill)(const hc_activity *a, hc_table *table)) {
    hc_table table;
    hc_table_begin(&table, "", columns, fd, NULL);
    hc_status status = HC_OK;
    for (size_t i = 0; i < count && status == HC_OK; i++) status = fill(activities[i], &table);
    return hc_table_end(&table, status);
}

hc_status hc_activities_write_task_time(const void *activities, size_t count, int fd) {
    return write_table(activities, count, fd,
                       "Device_id,kernel_name,kernel_type,stream_id,task_id,task_time(us),"
                       "task_start(us),task_stop(us),PID,Clock",
                       fill_task_time);
}

hc_status hc_activities_write_op_summary(const void *activities, size_t count, int fd) {
    return write_table(activities, count, fd,
                       "Device_id,Model Name,Model ID,Task ID,Stream ID,Infer ID,Op Name,OP Type,"
                       "OP State,Task Type,Task Start Time(us),Task Duration(us),"
                       "Task Wait Time(us),Block Num,Mix Block Num,HF32 Eligible,Input Shapes,"
                       "Input Data Types,Input Formats,Output Shapes,Output Data Types,"
                       "Output Formats,Context ID,aicore_time(us),total_cycles,PID,Clock",
                       fill_op_summary);
}
