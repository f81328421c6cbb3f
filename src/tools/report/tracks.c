#include "tools/report/tracks.h"

#include <bsd/sys/tree.h>
#include <stdlib.h>

hc_status hc_tracks_create(hc_tracks **tracks) {
    *tracks = hc_alloc(sizeof **tracks);
    return *tracks ? HC_OK : HC_NO_MEMORY;
}

void hc_tracks_destroy(hc_tracks *t) {
    hc_names_clear(&t->texts);
    HC_MAP_CLEAR(&t->groups);
    HC_MAP_CLEAR(&t->tracks);
    HC_MAP_CLEAR(&t->counters);
    hc_free(t->slices.items);
    hc_free(t->arrows.items);
    hc_free(t->samples.items);
    hc_free(t->subtracks.items);
    hc_free(t->order);
    hc_free(t->page_rows.items);
    hc_free(t->page_slices.items);
    hc_free(t->page_points.items);
    hc_free(t);
}

/* ---- Adding ---- */

hc_status hc_tracks_group(hc_tracks *t, const char *title, int32_t device, hc_name *group) {
    hc_name key[1];
    HC_TRY(hc_names_add_text(&t->texts, title, &key[0]));
    HC_TRY(HC_MAP_ADD(&t->groups, key, group));
    t->groups.items[*group] = (hc_track_group){.title = key[0], .device = device};
    return HC_OK;
}

hc_status hc_tracks_track(hc_tracks *t, hc_name group, const char *name, hc_name *track) {
    hc_name key[2] = {group};
    HC_TRY(hc_names_add_text(&t->texts, name, &key[1]));
    HC_TRY(HC_MAP_ADD(&t->tracks, key, track));
    t->tracks.items[*track] = (hc_track){.group = group, .name = key[1]};
    return HC_OK;
}

hc_status hc_tracks_counter(hc_tracks *t, hc_name group, const char *name, hc_name *counter) {
    hc_name key[2] = {group};
    size_t count_before = t->counters.count;
    HC_TRY(hc_names_add_text(&t->texts, name, &key[1]));
    HC_TRY(HC_MAP_ADD(&t->counters, key, counter));
    if (*counter == count_before)
        t->counters.items[*counter] =
            (hc_counter){.group = group, .name = key[1], .chart = HC_NO_NAME};
    return HC_OK;
}

hc_status hc_tracks_chart(hc_tracks *t, hc_name counter, const char *chart, const char *label) {
    HC_TRY(hc_names_add_text(&t->texts, label, &t->counters.items[counter].label));
    return hc_names_add_text(&t->texts, chart, &t->counters.items[counter].chart);
}

hc_status hc_tracks_add_slice(hc_tracks *t, hc_slice slice) {
    HC_REQUIRE(t->slices.count < UINT32_MAX, HC_NO_MEMORY, "there are too many slices");
    slice.end = HC_MAX(slice.start, slice.end);
    return HC_PUSH(&t->slices, slice);
}

hc_status hc_tracks_add_sample(hc_tracks *t, hc_name counter, int64_t time, double value) {
    t->counters.items[counter].latest = value;
    hc_sample sample = {
        .point = {time, value}, .counter = counter, .order = (uint32_t)t->samples.count};
    return HC_PUSH(&t->samples, sample);
}

/* ---- Nesting ----
 *
 * Viewers drop a slice that straddles the end of another, so that one goes on another subtrack.
 * Only a track's first few subtracks are tried in turn. Each later one takes slices end to end, and
 * the one that is free soonest is found in a tree, so the time does not grow with their number. */

enum { NESTING_SUBTRACKS = 8 };

typedef struct flat_subtrack {
    int64_t free_from;
    uint32_t index;
    RB_ENTRY(flat_subtrack) link;
} flat_subtrack;

static int by_free_time(const flat_subtrack *a, const flat_subtrack *b) {
    int order = HC_ORDER_OF(a->free_from, b->free_from);
    return order ? order : HC_ORDER_OF(a->index, b->index);
}

RB_HEAD(flat_subtracks, flat_subtrack);
RB_GENERATE_INTERNAL(flat_subtracks, flat_subtrack, link, by_free_time,
                     __attribute__((unused)) static)

/* The ends of a subtrack's slices that are still going on, outermost first. */
typedef HC_VECTOR(int64_t) open_ends;

/* For one track. */
typedef struct nester {
    hc_tracks *tracks;
    hc_track track;
    size_t first_subtrack;
    open_ends nests[NESTING_SUBTRACKS];
    struct flat_subtracks flats;
    hc_arena arena;
} nester;

static hc_status put_on(nester *n, uint32_t index, size_t depth, hc_slice *slice) {
    hc_tracks *t = n->tracks;
    slice->track = (uint32_t)n->first_subtrack + index;
    slice->depth = (uint32_t)depth;
    if (slice->track == t->subtracks.count)
        HC_TRY(
            HC_PUSH(&t->subtracks, (hc_subtrack){.group = n->track.group, .name = n->track.name}));

    hc_subtrack *subtrack = &t->subtracks.items[slice->track];
    subtrack->count++;
    subtrack->depth_count = HC_MAX(subtrack->depth_count, slice->depth + 1);
    return HC_OK;
}

static hc_status put_flat(nester *n, hc_slice *slice) {
    flat_subtrack *flat = RB_MIN(flat_subtracks, &n->flats);
    if (flat && flat->free_from <= slice->start) {
        RB_REMOVE(flat_subtracks, &n->flats, flat);
    } else {
        flat = hc_arena_alloc(&n->arena, 1, sizeof *flat);
        if (!flat) return HC_NO_MEMORY;
        flat->index = (uint32_t)(n->tracks->subtracks.count - n->first_subtrack);
    }

    flat->free_from = slice->end;
    RB_INSERT(flat_subtracks, &n->flats, flat);
    return put_on(n, flat->index, 0, slice);
}

/* Takes slices in order of their start. */
static hc_status nest_slice(nester *n, hc_slice *slice) {
    for (uint32_t i = 0; i < NESTING_SUBTRACKS; i++) {
        open_ends *ends = &n->nests[i];
        while (ends->count && ends->items[ends->count - 1] <= slice->start) ends->count--;
        if (ends->count && slice->end > ends->items[ends->count - 1]) continue;

        HC_TRY(put_on(n, i, ends->count, slice));
        return HC_PUSH(ends, slice->end);
    }
    return put_flat(n, slice);
}

static hc_status nest_track(hc_tracks *t, hc_track track, const uint32_t *slices, size_t count) {
    nester n = {.tracks = t, .track = track, .first_subtrack = t->subtracks.count};
    hc_status status = HC_OK;
    for (size_t i = 0; i < count && status == HC_OK; i++)
        status = nest_slice(&n, &t->slices.items[slices[i]]);

    for (int i = 0; i < NESTING_SUBTRACKS; i++) hc_free(n.nests[i].items);
    hc_arena_free(&n.arena);
    return status;
}

/* ---- Finishing ---- */

/* A shorter name goes first, so that thread 9 comes before thread 10. */
static int by_group_and_name(const void *first, const void *second, void *context) {
    const hc_tracks *t = context;
    const hc_track *a = &t->tracks.items[*(const uint32_t *)first];
    const hc_track *b = &t->tracks.items[*(const uint32_t *)second];
    const char *a_name = hc_tracks_text(t, a->name), *b_name = hc_tracks_text(t, b->name);

    int order = HC_ORDER_OF(a->group, b->group);
    if (!order) order = HC_ORDER_OF(strlen(a_name), strlen(b_name));
    return order ? order : strcmp(a_name, b_name);
}

/* An outer slice comes before those in it. */
static int by_start(const void *first, const void *second, void *context) {
    uint32_t i = *(const uint32_t *)first, j = *(const uint32_t *)second;
    const hc_slice *a = (const hc_slice *)context + i, *b = (const hc_slice *)context + j;
    int order = HC_ORDER_OF(a->start, b->start);
    if (!order) order = HC_ORDER_OF(b->end, a->end);
    return order ? order : HC_ORDER_OF(i, j);
}

static void sort_by_start(const hc_tracks *t, uint32_t *slices, size_t count) {
    size_t sorted = 1;
    while (sorted < count && by_start(&slices[sorted - 1], &slices[sorted], t->slices.items) < 0)
        sorted++;
    if (sorted < count) qsort_r(slices, count, sizeof *slices, by_start, t->slices.items);
}

/* `by_track` gets the slices of one track after another, and `ends` where those of each end. */
static void deal_to_tracks(const hc_tracks *t, uint32_t *by_track, size_t *ends) {
    HC_FOREACH (slice, &t->slices) ends[slice->track + 1]++;
    for (size_t i = 1; i < t->tracks.count; i++) ends[i] += ends[i - 1];
    for (size_t i = 0; i < t->slices.count; i++)
        by_track[ends[t->slices.items[i].track]++] = (uint32_t)i;
}

static void deal_to_subtracks(hc_tracks *t, const uint32_t *by_track) {
    size_t first = 0;
    HC_FOREACH (subtrack, &t->subtracks) {
        subtrack->first = first;
        first += subtrack->count;
        subtrack->count = 0;
    }
    for (size_t i = 0; i < t->slices.count; i++) {
        hc_subtrack *subtrack = &t->subtracks.items[t->slices.items[by_track[i]].track];
        t->order[subtrack->first + subtrack->count++] = by_track[i];
    }
}

static hc_status arrange_slices(hc_tracks *t, uint32_t *tracks, uint32_t *by_track, size_t *ends) {
    if (!t->order || !tracks || !by_track || !ends) return HC_NO_MEMORY;
    deal_to_tracks(t, by_track, ends);
    for (uint32_t i = 0; i < t->tracks.count; i++) tracks[i] = i;
    qsort_r(tracks, t->tracks.count, sizeof *tracks, by_group_and_name, t);

    for (size_t i = 0; i < t->tracks.count; i++) {
        size_t first = tracks[i] > 0 ? ends[tracks[i] - 1] : 0, count = ends[tracks[i]] - first;
        sort_by_start(t, by_track + first, count);
        HC_TRY(nest_track(t, t->tracks.items[tracks[i]], by_track + first, count));
    }
    deal_to_subtracks(t, by_track);
    return HC_OK;
}

static int by_counter_and_time(const void *first, const void *second) {
    const hc_sample *a = first, *b = second;
    int order = HC_ORDER_OF(a->counter, b->counter);
    if (!order) order = HC_ORDER_OF(a->point.time, b->point.time);
    return order ? order : HC_ORDER_OF(a->order, b->order);
}

static void arrange_samples(hc_tracks *t) {
    HC_SORT(&t->samples, by_counter_and_time);
    for (size_t i = t->samples.count; i-- > 0;) {
        hc_counter *counter = &t->counters.items[t->samples.items[i].counter];
        counter->first = i;
        counter->count++;
    }
}

static void find_span(hc_tracks *t) {
    t->start = INT64_MAX;
    t->end = INT64_MIN;
    HC_FOREACH (slice, &t->slices) {
        t->start = HC_MIN(t->start, slice->start);
        t->end = HC_MAX(t->end, slice->end);
    }
    HC_FOREACH (sample, &t->samples) {
        t->start = HC_MIN(t->start, sample->point.time);
        t->end = HC_MAX(t->end, sample->point.time);
    }
    if (t->start > t->end) t->start = t->end = 0;
}

hc_status hc_tracks_finish(hc_tracks *t, int64_t *start, int64_t *end) {
    assert(!t->order);
    t->order = hc_alloc_array(t->slices.count + 1, sizeof *t->order);
    uint32_t *tracks = hc_alloc_array(t->tracks.count + 1, sizeof *tracks);
    uint32_t *by_track = hc_alloc_array(t->slices.count + 1, sizeof *by_track);
    size_t *ends = hc_alloc_array(t->tracks.count + 1, sizeof *ends);
    hc_status status = arrange_slices(t, tracks, by_track, ends);
    hc_free(tracks);
    hc_free(by_track);
    hc_free(ends);
    HC_TRY(status);

    arrange_samples(t);
    find_span(t);
    *start = t->start;
    *end = t->end;
    return HC_OK;
}
