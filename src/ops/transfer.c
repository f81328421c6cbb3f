#include "ops/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/simd/simd.h"
#include "ops/walk.h"

/* A tile's lines fit the first-level cache, even when they all fall in a few of its sets. */
enum { TILE = 32 };
enum { TO, FROM, SIDES };

static void convert_real(void *to, hc_dtype to_type, int64_t to_stride, const void *from,
                         hc_dtype from_type, int64_t from_stride, int64_t count) {
    const hc_simd *simd = hc_simd_get();
    int64_t to_size = (int64_t)hc_dtype_size(to_type),
            from_size = (int64_t)hc_dtype_size(from_type);
    if (to_type == from_type) {
        if (to_stride == 1 && from_stride == 1)
            memmove(to, from, (size_t)(count * to_size));
        else
            simd->move[__builtin_ctzll((uint64_t)to_size)](to, to_stride, from, from_stride, count);
        return;
    }

    hc_compute via = hc_compute_for(hc_dtype_is_float(to_type) ? to_type : from_type);
    if (to_type == hc_compute_dtype(via) && to_stride == 1) {
        simd->load[via][from_type](to, from, from_stride, count);
    } else if (from_type == hc_compute_dtype(via) && from_stride == 1) {
        simd->store[via][to_type](to, to_stride, from, count);
    } else {
        hc_chunk buffer;
        for (int64_t done = 0; done < count; done += HC_CHUNK) {
            int64_t n = HC_MIN(count - done, HC_CHUNK);
            simd->load[via][from_type](&buffer, (const char *)from + done * from_stride * from_size,
                                       from_stride, n);
            simd->store[via][to_type]((char *)to + done * to_stride * to_size, to_stride, &buffer,
                                      n);
        }
    }
}

/* A complex number is true if either part is. */
static void complex_to_bool(uint8_t *to, int64_t to_stride, const char *from, hc_dtype part,
                            int64_t from_stride, int64_t count) {
    int64_t size = (int64_t)hc_dtype_size(part), step = HC_PARTS * from_stride;
    for (int64_t done = 0; done < count; done += HC_CHUNK) {
        int64_t n = HC_MIN(count - done, HC_CHUNK);
        uint8_t is_set[HC_PARTS][HC_CHUNK];
        for (int p = 0; p < HC_PARTS; p++)
            convert_real(is_set[p], ACL_BOOL, 1, from + (done * step + p) * size, part, step, n);
        for (int64_t i = 0; i < n; i++)
            to[(done + i) * to_stride] = is_set[HC_REAL_PART][i] | is_set[HC_IMAGINARY_PART][i];
    }
}

/* As in PyTorch, a real type keeps only the real part. */
static void convert_complex(char *to, hc_dtype to_type, int64_t to_stride, const char *from,
                            hc_dtype from_type, int64_t from_stride, int64_t count) {
    hc_dtype to_part = hc_real_dtype(to_type), from_part = hc_real_dtype(from_type);
    bool is_to_complex = to_part != to_type, is_from_complex = from_part != from_type;
    if (to_type == ACL_BOOL) {
        complex_to_bool((uint8_t *)to, to_stride, from, from_part, from_stride, count);
        return;
    }
    if (is_to_complex && is_from_complex && to_stride == 1 && from_stride == 1) {
        convert_real(to, to_part, 1, from, from_part, 1, HC_PARTS * count);
        return;
    }

    if (is_to_complex) to_stride *= HC_PARTS;
    if (is_from_complex) from_stride *= HC_PARTS;
    convert_real(to, to_part, to_stride, from, from_part, from_stride, count);
    if (!is_to_complex) return;

    char *imaginary = to + hc_dtype_size(to_part);
    if (is_from_complex)
        convert_real(imaginary, to_part, to_stride, from + hc_dtype_size(from_part), from_part,
                     from_stride, count);
    else
        convert_real(imaginary, to_part, to_stride, &(uint64_t){0}, to_part, 0, count);
}

/* The loops that move elements as they are take up to 8 bytes. */
static bool moves_whole(hc_dtype to_type, hc_dtype from_type) {
    return to_type == from_type && to_type != ACL_COMPLEX128;
}

void hc_convert(void *to, hc_dtype to_type, int64_t to_stride, const void *from, hc_dtype from_type,
                int64_t from_stride, int64_t count) {
    bool has_complex = hc_dtype_is_complex(to_type) || hc_dtype_is_complex(from_type);
    if (has_complex && !moves_whole(to_type, from_type))
        convert_complex(to, to_type, to_stride, from, from_type, from_stride, count);
    else
        convert_real(to, to_type, to_stride, from, from_type, from_stride, count);
}

typedef struct job {
    hc_tensor sides[SIDES];
    hc_walk walk;
    /* For a transposing copy: the axis along which the source is closest, taken out of the walk. */
    int64_t across, across_strides[SIDES];
    int64_t band;            /* how much of it is taken at a time */
    bool copies_whole_lines; /* it does not transpose, and has many short lines */
} job;

static void copy_line(void *context, const int64_t *offsets, int64_t length) {
    const job *j = context;
    const hc_tensor *to = &j->sides[TO], *from = &j->sides[FROM];
    const int64_t *along = j->walk.strides[0];
    hc_convert(hc_element(to, offsets[TO]), to->dtype, along[TO], hc_element(from, offsets[FROM]),
               from->dtype, along[FROM], length);
}

static int64_t bands_of(const job *j) {
    return hc_divide_up(j->across, j->band);
}

/* `rows` lines of `width` elements, the first of which begins at `corner`. */
static void copy_tile(job *j, const int64_t *corner, int64_t rows, int64_t width) {
    const hc_tensor *to = &j->sides[TO], *from = &j->sides[FROM];
    const int64_t *along = j->walk.strides[0], *across = j->across_strides;

    if (j->copies_whole_lines) {
        int64_t size = (int64_t)hc_dtype_size(to->dtype);
        hc_simd_get()->copy_lines(hc_element(to, corner[TO]), across[TO] * size,
                                  hc_element(from, corner[FROM]), across[FROM] * size, rows,
                                  width * size);
        return;
    }

    bool only_transposes =
        moves_whole(to->dtype, from->dtype) && along[TO] == 1 && across[FROM] == 1;
    if (only_transposes) {
        int size_log2 = __builtin_ctzll(hc_dtype_size(to->dtype));
        hc_simd_get()->transpose[size_log2](hc_element(to, corner[TO]), across[TO],
                                            hc_element(from, corner[FROM]), along[FROM], rows,
                                            width);
        return;
    }

    for (int64_t row = 0; row < rows; row++) {
        int64_t start[SIDES] = {corner[TO] + row * across[TO], corner[FROM] + row * across[FROM]};
        copy_line(j, start, width);
    }
}

static void copy_bands(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    job *j = context;
    const int64_t *along = j->walk.strides[0];
    int64_t length = j->walk.dims[0], bands = bands_of(j);
    int64_t width = j->copies_whole_lines ? length : TILE;

    hc_cursor cursor = hc_walk_seek(&j->walk, begin / bands);
    int64_t first_row = begin % bands * j->band;
    for (int64_t band = begin; band < end; band++, first_row += j->band) {
        if (first_row >= j->across) {
            first_row = 0;
            hc_walk_next(&j->walk, &cursor);
        }
        int64_t rows = HC_MIN(j->band, j->across - first_row);

        for (int64_t column = 0; column < length; column += width) {
            int64_t corner[SIDES];
            for (int side = 0; side < SIDES; side++)
                corner[side] = cursor.offsets[side] + first_row * j->across_strides[side] +
                               column * along[side];
            copy_tile(j, corner, rows, HC_MIN(width, length - column));
        }
    }
}

/* An axis, other than the line, along which the source is much closer than along the line. */
static int crossing_axis(const hc_walk *walk) {
    int best = 0;
    for (int d = 1; d < walk->rank; d++) {
        int64_t distance = llabs(walk->strides[d][FROM]);
        if (distance != 0 && distance < llabs(walk->strides[best][FROM])) best = d;
    }
    return best;
}

/* The loops that transpose read forwards, so an axis that runs backwards is turned round. */
static void read_forwards(job *j, int axis) {
    int64_t *strides = j->walk.strides[axis], last = j->walk.dims[axis] - 1;
    if (strides[FROM] >= 0) return;
    for (int side = 0; side < SIDES; side++) {
        j->sides[side].data = hc_element(&j->sides[side], last * strides[side]);
        strides[side] = -strides[side];
    }
}

/* A line of a few elements costs more to start than to copy, so it changes places with a long
 * neighbour, and is then crossed. */
static bool lengthen_line(hc_walk *walk) {
    enum { SHORT_LINE = 4 };
    if (walk->rank < 2 || walk->dims[0] > SHORT_LINE || walk->dims[1] < TILE) return false;

    hc_walk before = *walk;
    for (int d = 0; d < 2; d++) {
        walk->dims[d] = before.dims[1 - d];
        memcpy(walk->strides[d], before.strides[1 - d], sizeof walk->strides[d]);
    }
    return true;
}

/* As when the channels of images are joined. A call for each line would cost more than the line. */
static bool has_many_plain_lines(const job *j) {
    enum { LONG_LINE_BYTES = 512 };
    const hc_walk *walk = &j->walk;
    hc_dtype dtype = j->sides[TO].dtype;
    int64_t bytes = walk->dims[0] * (int64_t)hc_dtype_size(dtype);
    bool is_plain =
        dtype == j->sides[FROM].dtype && walk->strides[0][TO] == 1 && walk->strides[0][FROM] == 1;
    return is_plain && walk->rank > 1 && walk->dims[1] >= TILE && bytes >= HC_SHORTEST_LINE &&
           bytes <= LONG_LINE_BYTES;
}

void hc_transfer(const hc_tensor *to, const hc_tensor *from) {
    if (hc_elements(to) == 0) return;
    bool is_in_place =
        to->data == from->data && to->dtype == from->dtype && hc_same_layout(to, from);
    if (is_in_place) return;

    job j = {.sides = {[TO] = *to, [FROM] = hc_view_broadcast(from, to)}};
    j.walk = hc_walk_plan(j.sides, SIDES);
    int axis = crossing_axis(&j.walk);
    j.copies_whole_lines = has_many_plain_lines(&j);
    if (j.copies_whole_lines || (axis == 0 && lengthen_line(&j.walk))) axis = 1;
    if (axis == 0) {
        hc_walk_parallel(&j.walk, 1, copy_line, &j);
        return;
    }

    read_forwards(&j, axis);

    /* With short lines, a band has more of them. */
    int64_t length = j.walk.dims[0];
    j.band = TILE * (TILE / HC_MIN(TILE, length));
    j.across = j.walk.dims[axis];
    memcpy(j.across_strides, j.walk.strides[axis], sizeof j.across_strides);
    j.walk.dims[axis] = 1;

    int64_t band_elements = HC_MIN(j.band, j.across) * length;
    hc_parallel_for(hc_walk_lines(&j.walk) * bands_of(&j), band_elements, copy_bands, &j);
}

void hc_fill(const hc_tensor *to, double value) {
    uint64_t element[HC_PARTS];
    hc_convert(element, to->dtype, 1, &value, ACL_DOUBLE, 1, 1);
    hc_transfer(to, &(hc_tensor){.dtype = to->dtype, .data = element});
}

double hc_first_real(const hc_tensor *t) {
    double value;
    hc_convert(&value, ACL_DOUBLE, 1, t->data, t->dtype, 1, 1);
    return value;
}
