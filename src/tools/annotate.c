#include "tools/annotate.h"

#include "base/alloc.h"
#include "tools/profile.h"
#include "tools/rerun.h"

/* An open range that has a stream. */
typedef struct device_range {
    uint32_t id;
    hc_stream *stream;
} device_range;

static _Atomic uint32_t last_id;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HC_VECTOR(device_range) device_ranges;

typedef struct marker {
    hc_task task;
    uint32_t id;
    bool ends;
} marker;

static hc_status run_marker(hc_task *task, hc_run *run) {
    const marker *self = (const marker *)task;
    hc_trace_write((hc_record){.kind = HC_RECORD_DEVICE_TIME,
                               .level = self->ends,
                               .device = (int16_t)run->device,
                               .start = hc_now(),
                               .id = self->id,
                               .stream = run->stream->timeline.id});
    return HC_OK;
}

static const hc_task_type marker_type = {.name = "marker", .run = run_marker};

/* Not under capture, where it would change the graph. */
static void place_marker(hc_stream *stream, uint32_t id, bool ends) {
    if (!stream || stream->diverted) return;
    marker *self = hc_task_create(&marker_type, sizeof *self, 0);
    if (!self) return;

    self->task.brief = true;
    self->id = id;
    self->ends = ends;
    hc_stream_submit(stream, &self->task);
}

static uint32_t note(hc_record_kind kind, const char *domain, const char *message,
                     hc_stream *stream) {
    if (!hc_profiles(HC_PROFILE_MARKS)) return 0;
    uint32_t id = 0;
    while (id == 0) id = ++last_id;

    hc_trace_write((hc_record){.kind = (uint8_t)kind,
                               .start = hc_now(),
                               .name = hc_trace_text(message),
                               .detail = hc_trace_text(domain),
                               .id = id});
    place_marker(stream, id, false);
    return id;
}

void hc_annotate_mark(const char *domain, const char *message, hc_stream *stream) {
    note(HC_RECORD_MARK, domain, message, stream);
}

uint32_t hc_annotate_start(const char *domain, const char *message, hc_stream *stream) {
    if (hc_rerun_wants_ranges()) return hc_rerun_start_range(message, stream);
    uint32_t id = note(HC_RECORD_RANGE_START, domain, message, stream);
    if (!id || !stream) return id;

    pthread_mutex_lock(&lock);
    if (HC_PUSH(&device_ranges, (device_range){.id = id, .stream = stream}) == HC_OK)
        hc_retain(stream);
    pthread_mutex_unlock(&lock);
    return id;
}

static hc_stream *take_stream(uint64_t id) {
    hc_stream *stream = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = device_ranges.count; i-- > 0 && !stream;) {
        if (device_ranges.items[i].id != id) continue;
        stream = device_ranges.items[i].stream;
        device_ranges.items[i] = device_ranges.items[--device_ranges.count];
    }
    pthread_mutex_unlock(&lock);
    return stream;
}

void hc_annotate_end(uint64_t id) {
    if (id == 0) return;
    if (hc_rerun_wants_ranges()) hc_rerun_end_range(id);
    hc_stream *stream = take_stream(id);
    if (hc_profiles(HC_PROFILE_MARKS)) {
        hc_trace_write((hc_record){.kind = HC_RECORD_RANGE_END, .start = hc_now(), .id = id});
        place_marker(stream, (uint32_t)id, true);
    }
    hc_release(stream);
}
