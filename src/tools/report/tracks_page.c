/* As much of a timeline as a page can hold, however long the program ran. */
#include <math.h>

#include "tools/report/tracks.h"

/* Gives the number of slices in the rows. */
static hc_status list_rows(hc_tracks *t, size_t most_rows, size_t *hidden_rows, size_t *slices) {
    t->page_rows.count = *hidden_rows = *slices = 0;
    HC_FOREACH (subtrack, &t->subtracks) {
        size_t shown = HC_MIN(subtrack->depth_count, most_rows - t->page_rows.count);
        *hidden_rows += subtrack->depth_count - shown;
        if (shown) *slices += subtrack->count;

        const char *group = hc_tracks_text(t, t->groups.items[subtrack->group].title);
        for (size_t depth = 0; depth < shown; depth++) {
            hc_page_row row = {group, depth == 0 ? hc_tracks_text(t, subtrack->name) : ""};
            HC_TRY(HC_PUSH(&t->page_rows, row));
        }
    }
    return HC_OK;
}

/* Merges runs of neighbours that together last less than `grain`. `latest` has, for each row, the
 * count of the page's slices when it last gained one. */
static hc_status add_to_row(hc_tracks *t, const hc_slice *slice, size_t row, double grain,
                            size_t *latest) {
    hc_page_slice *run = latest[row] ? &t->page_slices.items[latest[row] - 1] : NULL;
    if (run && (double)(slice->end - run->start) < grain) {
        run->end = slice->end;
        run->merged_count++;
        return HC_OK;
    }

    latest[row] = t->page_slices.count + 1;
    return HC_PUSH(&t->page_slices, (hc_page_slice){.start = slice->start,
                                                    .end = slice->end,
                                                    .name = hc_tracks_text(t, slice->name),
                                                    .details = hc_tracks_text(t, slice->details),
                                                    .row = (uint32_t)row,
                                                    .merged_count = 1});
}

static hc_status list_slices(hc_tracks *t, double grain, size_t *latest) {
    size_t first_row = 0;
    t->page_slices.count = 0;
    HC_FOREACH (subtrack, &t->subtracks) {
        for (size_t i = 0; i < subtrack->count; i++) {
            const hc_slice *slice = &t->slices.items[t->order[subtrack->first + i]];
            size_t row = first_row + slice->depth;
            if (row < t->page_rows.count) HC_TRY(add_to_row(t, slice, row, grain, latest));
        }
        first_row += subtrack->depth_count;
    }
    return HC_OK;
}

hc_status hc_tracks_view(hc_tracks *t, size_t most_rows, size_t most_slices, hc_page_view *view) {
    size_t slice_count;
    HC_TRY(list_rows(t, most_rows, &view->hidden_rows, &slice_count));
    double room_in_a_row = (double)most_slices / (double)HC_MAX(t->page_rows.count, 1);
    double grain =
        slice_count > most_slices ? 1 + 2 * (double)(t->end - t->start) / room_in_a_row : 0;

    size_t *latest = hc_alloc_array(t->page_rows.count + 1, sizeof *latest);
    hc_status status = latest ? list_slices(t, grain, latest) : HC_NO_MEMORY;
    hc_free(latest);

    view->rows = t->page_rows.items;
    view->row_count = t->page_rows.count;
    view->slices = t->page_slices.items;
    view->slice_count = t->page_slices.count;
    return status;
}

/* ---- Charts ---- */

static hc_status add_stretch(hc_tracks *t, const hc_sample *samples, size_t count) {
    size_t lowest = 0, highest = 0;
    for (size_t i = 1; i < count; i++) {
        if (samples[i].point.value < samples[lowest].point.value) lowest = i;
        if (samples[i].point.value > samples[highest].point.value) highest = i;
    }
    for (size_t i = 0; i < count; i++) {
        bool is_kept = i == lowest || i == highest || i == count - 1;
        if (is_kept && isfinite(samples[i].point.value))
            HC_TRY(HC_PUSH(&t->page_points, samples[i].point));
    }
    return HC_OK;
}

static const hc_counter *find_line(const hc_tracks *t, const char *chart, size_t line) {
    hc_name wanted = hc_names_find(&t->texts, chart, strlen(chart));
    if (wanted == HC_NO_NAME) return NULL;
    HC_FOREACH (counter, &t->counters)
        if (counter->chart == wanted && counter->count > 0 && line-- == 0) return counter;
    return NULL;
}

hc_status hc_tracks_chart_line(hc_tracks *t, const char *chart, size_t line, size_t most_points,
                               const char **label, const hc_point **points, size_t *count) {
    enum { KEPT_OF_A_STRETCH = 3 };
    const hc_counter *counter = find_line(t, chart, line);
    size_t total = counter ? counter->count : 0;
    size_t stretch = total <= most_points ? 1 : KEPT_OF_A_STRETCH * total / most_points + 1;

    t->page_points.count = 0;
    for (size_t first = 0; first < total; first += stretch)
        HC_TRY(add_stretch(t, t->samples.items + counter->first + first,
                           HC_MIN(stretch, total - first)));

    *label = counter ? hc_tracks_text(t, counter->label) : NULL;
    *points = t->page_points.items;
    *count = t->page_points.count;
    return HC_OK;
}
