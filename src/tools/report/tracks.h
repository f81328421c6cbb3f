/* A timeline. Its tracks lie in groups, which viewers show as processes. */
#pragma once

#include "tools/report/names.h"
#include "tools/report/report.h"

enum { HC_NO_DEVICE_LABEL = INT32_MIN };

typedef struct hc_slice {
    int64_t start, end;
    hc_name name, details; /* the details are a JSON object */
    uint32_t track;        /* once the timeline is finished, the subtrack */
    uint32_t depth;
} hc_slice;

typedef struct hc_track_group {
    hc_name title;
    int32_t device;
} hc_track_group;

typedef struct hc_track {
    hc_name group, name;
} hc_track;

/* Those of a track's slices that nest. Viewers show it as a thread. */
typedef struct hc_subtrack {
    hc_name group, name;
    size_t first, count; /* in `order` */
    uint32_t depth_count;
} hc_subtrack;

typedef struct hc_arrow {
    hc_name kind;
    uint32_t source, target; /* slices */
} hc_arrow;

typedef struct hc_counter {
    hc_name group; /* HC_NO_NAME if it is only for a chart */
    hc_name name;
    hc_name chart, label; /* HC_NO_NAME if it is in none */
    double latest;
    size_t first, count; /* in `samples`, once the timeline is finished */
} hc_counter;

typedef struct hc_sample {
    hc_point point;
    hc_name counter;
    uint32_t order;
} hc_sample;

struct hc_tracks {
    hc_names texts;
    HC_MAP(hc_track_group) groups;
    HC_MAP(hc_track) tracks;
    HC_MAP(hc_counter) counters;
    HC_VECTOR(hc_slice) slices;
    HC_VECTOR(hc_arrow) arrows;
    HC_VECTOR(hc_sample) samples;

    /* Once it is finished. */
    HC_VECTOR(hc_subtrack) subtracks; /* by group */
    uint32_t *order;                  /* the slices, by subtrack and then by start */
    int64_t start, end;

    /* What was last given out. */
    HC_VECTOR(hc_page_row) page_rows;
    HC_VECTOR(hc_page_slice) page_slices;
    HC_VECTOR(hc_point) page_points;
};

static inline const char *hc_tracks_text(const hc_tracks *tracks, hc_name text) {
    return hc_names_text(&tracks->texts, text);
}

/* These three find one, or add it. */
hc_status hc_tracks_group(hc_tracks *tracks, const char *title, int32_t device, hc_name *group);
hc_status hc_tracks_track(hc_tracks *tracks, hc_name group, const char *name, hc_name *track);
hc_status hc_tracks_counter(hc_tracks *tracks, hc_name group, const char *name, hc_name *counter);
/* Makes a counter one line of a chart. */
hc_status hc_tracks_chart(hc_tracks *tracks, hc_name counter, const char *chart, const char *label);

/* Its index is the count of slices before it. */
hc_status hc_tracks_add_slice(hc_tracks *tracks, hc_slice slice);
hc_status hc_tracks_add_sample(hc_tracks *tracks, hc_name counter, int64_t time, double value);

/* The numbers that viewers know them by. */
static inline int64_t hc_group_pid(hc_name group) {
    return (int64_t)group + 1;
}

static inline int64_t hc_subtrack_tid(const hc_tracks *tracks, size_t subtrack) {
    return (int64_t)(tracks->groups.count + 1 + subtrack);
}
