/* A timeline in Chrome's trace format, which Perfetto opens. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "tools/report/tracks.h"
#include "tools/report/writer.h"

typedef struct writer {
    const hc_tracks *tracks;
    hc_writer out;
    bool in_unix_time, has_event;
} writer;

static void begin_event(writer *w, const char *phase, int64_t pid, int64_t tid, const char *name) {
    hc_put_text(&w->out, w->has_event ? ",\n{\"ph\":\"" : "{\"ph\":\"");
    w->has_event = true;
    hc_put_text(&w->out, phase);
    hc_put_text(&w->out, "\",\"pid\":");
    hc_put_integer(&w->out, pid);
    hc_put_text(&w->out, ",\"tid\":");
    hc_put_integer(&w->out, tid);
    hc_put_text(&w->out, ",\"name\":");
    hc_put_json_string(&w->out, name);
}

static void begin_on_subtrack(writer *w, const char *phase, size_t subtrack, const char *name) {
    const hc_tracks *t = w->tracks;
    begin_event(w, phase, hc_group_pid(t->subtracks.items[subtrack].group),
                hc_subtrack_tid(t, subtrack), name);
}

/* A double cannot hold Unix time to the nanosecond, so that is given as text. */
static void put_time(writer *w, int64_t time) {
    hc_put_text(&w->out, w->in_unix_time ? ",\"ts\":\"" : ",\"ts\":");
    hc_put_thousandths(&w->out, w->in_unix_time ? time : time - w->tracks->start);
    if (w->in_unix_time) hc_put_text(&w->out, "\"");
}

/* ---- Names and order ---- */

static void end_with_text(writer *w, const char *key, const char *text) {
    hc_put_text(&w->out, ",\"args\":{");
    hc_put_json_string(&w->out, key);
    hc_put_text(&w->out, ":");
    hc_put_json_string(&w->out, text);
    hc_put_text(&w->out, "}}");
}

static void end_with_position(writer *w, int64_t position) {
    hc_put_text(&w->out, ",\"args\":{\"sort_index\":");
    hc_put_integer(&w->out, position);
    hc_put_text(&w->out, "}}");
}

static void write_group(writer *w, hc_name index, const char *notice) {
    const hc_track_group *group = &w->tracks->groups.items[index];
    int64_t pid = hc_group_pid(index), origin = w->in_unix_time ? 0 : w->tracks->start;
    begin_event(w, "M", pid, 0, "process_name");
    end_with_text(w, "name", hc_tracks_text(w->tracks, group->title));
    begin_event(w, "M", pid, 0, "process_sort_index");
    end_with_position(w, pid);

    char device[24] = "", labels[HC_MESSAGE_SIZE];
    if (group->device != HC_NO_DEVICE_LABEL)
        snprintf(device, sizeof device, "NPU %" PRId32 " ", group->device);
    snprintf(labels, sizeof labels, "%s%s%sTime 0 is %" PRId64 " ns of Unix time.", device, notice,
             *notice ? " " : "", origin);
    begin_event(w, "M", pid, 0, "process_labels");
    end_with_text(w, "labels", labels);
}

static void write_names(writer *w, const char *notice) {
    const hc_tracks *t = w->tracks;
    for (hc_name group = 0; group < t->groups.count; group++) write_group(w, group, notice);
    for (size_t i = 0; i < t->subtracks.count; i++) {
        begin_on_subtrack(w, "M", i, "thread_name");
        end_with_text(w, "name", hc_tracks_text(t, t->subtracks.items[i].name));
        begin_on_subtrack(w, "M", i, "thread_sort_index");
        end_with_position(w, hc_subtrack_tid(t, i));
    }
}

/* ---- Events ---- */

static void write_slice(writer *w, const hc_slice *slice) {
    begin_on_subtrack(w, "X", slice->track, hc_tracks_text(w->tracks, slice->name));
    put_time(w, slice->start);
    hc_put_text(&w->out, ",\"dur\":");
    hc_put_thousandths(&w->out, slice->end - slice->start);
    hc_put_text(&w->out, ",\"args\":");
    hc_put_text(&w->out, hc_tracks_text(w->tracks, slice->details));
    hc_put_text(&w->out, "}");
}

static void write_sample(writer *w, const hc_sample *sample) {
    const hc_counter *counter = &w->tracks->counters.items[sample->counter];
    if (counter->group == HC_NO_NAME || !isfinite(sample->point.value)) return;

    begin_event(w, "C", hc_group_pid(counter->group), 0, hc_tracks_text(w->tracks, counter->name));
    put_time(w, sample->point.time);
    hc_put_text(&w->out, ",\"args\":{\"value\":");
    hc_put_real(&w->out, sample->point.value);
    hc_put_text(&w->out, "}}");
}

/* Leaves the event open. */
static void begin_arrow_end(writer *w, const char *phase, size_t number, const hc_slice *slice,
                            int64_t time) {
    const char *kind = hc_tracks_text(w->tracks, w->tracks->arrows.items[number].kind);
    begin_on_subtrack(w, phase, slice->track, kind);
    hc_put_text(&w->out, ",\"cat\":");
    hc_put_json_string(&w->out, kind);
    hc_put_text(&w->out, ",\"id\":");
    hc_put_integer(&w->out, (int64_t)number);
    put_time(w, time);
}

/* An arrow must go forwards, and a wait can begin before what it waits for. */
static void write_arrow(writer *w, size_t number) {
    const hc_arrow *arrow = &w->tracks->arrows.items[number];
    const hc_slice *source = &w->tracks->slices.items[arrow->source];
    const hc_slice *target = &w->tracks->slices.items[arrow->target];
    int64_t arrival = HC_MAX(source->start, target->start);
    if (arrival != target->start && arrival >= target->end) return;

    begin_arrow_end(w, "s", number, source, source->start);
    hc_put_text(&w->out, "}");
    begin_arrow_end(w, "f", number, target, arrival);
    hc_put_text(&w->out, ",\"bp\":\"e\"}");
}

hc_status hc_tracks_write_trace(const hc_tracks *t, int fd, const char *notice, bool as_object,
                                bool in_unix_time) {
    writer w = {.tracks = t, .out = HC_WRITER_TO(fd), .in_unix_time = in_unix_time};
    hc_put_text(&w.out, as_object ? "{\"traceEvents\":[\n" : "[\n");
    write_names(&w, notice);
    for (size_t i = 0; i < t->slices.count; i++) write_slice(&w, &t->slices.items[t->order[i]]);
    HC_FOREACH (sample, &t->samples) write_sample(&w, sample);
    for (size_t i = 0; i < t->arrows.count; i++) write_arrow(&w, i);
    hc_put_text(&w.out, as_object ? "\n]}\n" : "\n]\n");
    return hc_writer_end(&w.out);
}
