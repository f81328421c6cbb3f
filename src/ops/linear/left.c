#include "ops/linear/left.h"

#include <assert.h>
#include <string.h>

#include "ops/transfer.h"

_Alignas(64) const uint64_t hc_zeros[HC_LONGEST_PIECE] = {0};

hc_row_axis hc_plain_axis(int64_t count, int64_t pitch, int64_t result_pitch) {
    return (hc_row_axis){.count = count,
                         .taps = 1,
                         .stride = 1,
                         .dilation = 1,
                         .size = count,
                         .pitch = pitch,
                         .result_pitch = result_pitch};
}

hc_left hc_plain_left(hc_dtype dtype, int64_t rows, int64_t depth, int64_t pitch,
                      int64_t result_pitch) {
    hc_row_axis single = hc_plain_axis(1, 0, 0);
    hc_row_axis line = hc_plain_axis(rows, pitch, result_pitch);
    return (hc_left){.dtype = dtype, .channels = depth, .axes = {single, single, single, line}};
}

static bool is_plain(const hc_row_axis *axis) {
    return axis->taps == 1 && axis->start == 0 && axis->stride == 1 && axis->count == axis->size;
}

/* A line of one pixel gives its place to the next axis out. */
static void drop_single_lines(hc_left *left) {
    hc_row_axis *line = &left->axes[HC_ACROSS];
    for (int turn = HC_DEEP; turn < HC_ACROSS && is_plain(line) && line->count == 1; turn++) {
        *line = left->axes[HC_DOWN];
        left->axes[HC_DOWN] = left->axes[HC_DEEP];
        left->axes[HC_DEEP] = hc_plain_axis(1, 0, 0);
    }
}

void hc_left_simplify(hc_left *left) {
    drop_single_lines(left);

    hc_row_axis *line = &left->axes[HC_ACROSS];
    for (int d = HC_DOWN; d >= HC_IMAGE && is_plain(line); d--) {
        hc_row_axis *outer = &left->axes[d];
        bool continues = outer->pitch == line->count * line->pitch &&
                         outer->result_pitch == line->count * line->result_pitch;
        if (!is_plain(outer) || (outer->count > 1 && !continues)) return;
        *line = hc_plain_axis(outer->count * line->count, line->pitch, line->result_pitch);
        *outer = hc_plain_axis(1, 0, 0);
    }
}

int64_t hc_left_rows(const hc_left *left) {
    int64_t rows = 1;
    for (int d = 0; d < HC_ROW_AXES; d++) rows *= left->axes[d].count;
    return rows;
}

int64_t hc_left_depth(const hc_left *left) {
    int64_t depth = left->channels;
    for (int d = 0; d < HC_ROW_AXES; d++) depth *= left->axes[d].taps;
    return depth;
}

static bool has_contiguous_lines(const hc_left *left) {
    return left->axes[HC_ACROSS].dilation == 1 && left->axes[HC_ACROSS].pitch == left->channels;
}

hc_runs hc_left_runs(const hc_left *left) {
    int64_t lines = left->axes[HC_DEEP].taps * left->axes[HC_DOWN].taps;
    int64_t taps = left->axes[HC_ACROSS].taps;
    assert(left->axes[HC_IMAGE].taps == 1);
    if (has_contiguous_lines(left))
        return (hc_runs){.count = lines, .length = taps * left->channels};
    return (hc_runs){.count = lines * taps, .length = left->channels};
}

hc_row_block hc_row_block_at(const hc_left *left, int64_t first_row, int64_t count) {
    hc_row_block rows = {.count = count};
    for (int d = HC_ACROSS; first_row > 0; d--) {
        rows.first[d] = first_row % left->axes[d].count;
        first_row /= left->axes[d].count;
    }
    return rows;
}

/* How many of the block's rows are in its first line. */
static int64_t line_length(const hc_left *left, const hc_row_block *rows) {
    return HC_MIN(rows->count, left->axes[HC_ACROSS].count - rows->first[HC_ACROSS]);
}

static void drop_line(const hc_left *left, hc_row_block *rows) {
    rows->count -= line_length(left, rows);
    rows->first[HC_ACROSS] = 0;
    for (int d = HC_DOWN; d >= HC_IMAGE; d--) {
        rows->first[d]++;
        if (rows->first[d] < left->axes[d].count) return;
        rows->first[d] = 0;
    }
}

void hc_find_result_offsets(const hc_left *left, const hc_row_block *rows, int64_t *offsets) {
    const int64_t step = left->axes[HC_ACROSS].result_pitch;
    for (hc_row_block rest = *rows; rest.count; drop_line(left, &rest)) {
        int64_t start = 0, length = line_length(left, &rest);
        for (int d = 0; d < HC_ROW_AXES; d++) start += rest.first[d] * left->axes[d].result_pitch;
        hc_simd_get()->list_evenly(offsets, length, start, step);
        offsets += length;
    }
}

/* ---- Reading a piece ---- */

typedef struct reading {
    const hc_left_reader *reader;
    const hc_piece *piece;
    int64_t source_size, wanted_size; /* of an element */
    int64_t taps[HC_ROW_AXES];        /* where the run in hand starts, in each window */
    const void **next_start;
    char *next_copy;
} reading;

static int64_t place_of(const reading *r, const hc_row_block *rows, int d) {
    const hc_row_axis *axis = &r->reader->left->axes[d];
    return axis->start + rows->first[d] * axis->stride + r->taps[d] * axis->dilation;
}

/* Copies the stretch that starts `position` elements into a dense line, with zeros for padding. */
static const void *copy_stretch(reading *r, const void *stretch, int64_t position) {
    const hc_left *left = r->reader->left;
    int64_t length = r->piece->length, line_end = left->axes[HC_ACROSS].size * left->channels;
    int64_t first = HC_MAX(-position, 0), end = HC_MIN(line_end - position, length);
    if (first >= end) return hc_zeros;

    char *copy = r->next_copy;
    r->next_copy += length * r->wanted_size;
    if (end - first < length) memset(copy, 0, (size_t)(length * r->wanted_size));
    hc_convert(copy + first * r->wanted_size, r->reader->dtype, 1,
               hc_advance(stretch, first * r->source_size), left->dtype, 1, end - first);
    return copy;
}

/* For the stretches of one line, of which the first starts at pixel `place`. Those that overhang
 * are at the ends. If the type is not the wanted one, all are copied. */
static void copy_where_needed(reading *r, const void **starts, int64_t count, int64_t place) {
    const hc_left *left = r->reader->left;
    const hc_row_axis *across = &left->axes[HC_ACROSS];
    const int64_t origin = place * left->channels + r->piece->offset;
    const int64_t step = across->stride * left->channels;
    const int64_t last_whole = across->size * left->channels - r->piece->length;
    const bool converts = left->dtype != r->reader->dtype;

    int64_t first = 0;
    for (; first < count && (converts || origin + first * step < 0); first++)
        starts[first] = copy_stretch(r, starts[first], origin + first * step);
    for (int64_t i = count - 1; i >= first && origin + i * step > last_whole; i--)
        starts[i] = copy_stretch(r, starts[i], origin + i * step);
}

static void read_line(reading *r, const hc_row_block *rows) {
    const hc_left *left = r->reader->left;
    const int64_t count = line_length(left, rows);
    const void **starts = r->next_start;
    r->next_start += count;

    int64_t offset = r->piece->offset;
    for (int d = 0; d < HC_ACROSS; d++) {
        int64_t place = place_of(r, rows, d);
        if (place < 0 || place >= left->axes[d].size) {
            for (int64_t i = 0; i < count; i++) starts[i] = hc_zeros;
            return;
        }
        offset += place * left->axes[d].pitch;
    }

    const hc_row_axis *across = &left->axes[HC_ACROSS];
    const int64_t place = place_of(r, rows, HC_ACROSS);
    const void *first =
        hc_advance(r->reader->data, (offset + place * across->pitch) * r->source_size);
    const int64_t byte_step = across->stride * across->pitch * r->source_size;
    hc_list_addresses(starts, count, first, byte_step);

    copy_where_needed(r, starts, count, place);
}

static void find_taps(reading *r, int64_t run) {
    const hc_left *left = r->reader->left;
    int innermost = has_contiguous_lines(left) ? HC_DOWN : HC_ACROSS;
    for (int d = innermost; d > HC_IMAGE; d--) {
        r->taps[d] = run % left->axes[d].taps;
        run /= left->axes[d].taps;
    }
}

hc_left_table hc_left_read(const hc_left_reader *reader, const hc_row_block *rows,
                           const hc_piece *piece) {
    const hc_left *left = reader->left;
    assert(piece->length <= HC_LONGEST_PIECE);
    reading r = {.reader = reader,
                 .piece = piece,
                 .source_size = (int64_t)hc_dtype_size(left->dtype),
                 .wanted_size = (int64_t)hc_dtype_size(reader->dtype),
                 .next_start = reader->starts,
                 .next_copy = reader->copies};

    for (int64_t run = piece->first_run; run < piece->first_run + piece->runs; run++) {
        if (run > 0) find_taps(&r, run);
        for (hc_row_block rest = *rows; rest.count; drop_line(left, &rest)) read_line(&r, &rest);
    }
    return (hc_left_table){.starts = reader->starts,
                           .pitch = rows->count,
                           .runs = piece->runs,
                           .run_length = piece->length};
}
