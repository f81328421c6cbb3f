#include "ops/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/simd/simd.h"
#include "ops/walk.h"

/* A tile's lines fit the first-level cache, even when they all fall in a few of its sets. */
enum { TILE = 32 };

void hc_convert(void *to, hc_dtype to_type, int64_t to_stride, const void *from, hc_dtype from_type,
                int64_t from_stride, int64_t count) {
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

typedef struct job {
    hc_tensor sides[2]; /* to, from */
    hc_walk walk;
    /* For a transposing copy: the axis along which the source is closest, taken out of the walk. */
    int64_t across, across_strides[2];
    int64_t band; /* how much of it is taken at a time */
} job;

static void copy_line(void *context, const int64_t *offsets, int64_t length) {
    const job *j = context;
    hc_convert(hc_element(&j->sides[0], offsets[0]), j->sides[0].dtype, j->walk.strides[0][0],
               hc_element(&j->sides[1], offsets[1]), j->sides[1].dtype, j->walk.strides[0][1],
               length);
}

static int64_t bands_of(const job *j) {
    return (j->across + j->band - 1) / j->band;
}

static void copy_bands(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const int64_t *along = j->walk.strides[0];
    size_t size = hc_dtype_size(j->sides[0].dtype);
    bool plain =
        j->sides[0].dtype == j->sides[1].dtype && along[0] == 1 && j->across_strides[1] == 1;
    for (int64_t band = begin; band < end; band++) {
        hc_cursor cursor = hc_walk_seek(&j->walk, band / bands_of(j));
        int64_t first = band % bands_of(j) * j->band, rows = HC_MIN(j->band, j->across - first);
        for (int64_t column = 0; column < j->walk.dims[0]; column += TILE) {
            int64_t width = HC_MIN(TILE, j->walk.dims[0] - column), at[2];
            for (int64_t row = first; row < first + (plain ? 1 : rows); row++) {
                for (int i = 0; i < 2; i++)
                    at[i] = cursor.offsets[i] + row * j->across_strides[i] + column * along[i];
                if (plain)
                    hc_simd_get()->transpose[__builtin_ctzll(size)](
                        hc_element(&j->sides[0], at[0]), j->across_strides[0],
                        hc_element(&j->sides[1], at[1]), along[1], rows, width);
                else
                    copy_line(context, at, width);
            }
        }
    }
}

/* An axis, other than the line, along which the source is much closer than along the line. */
static int crossing_axis(const hc_walk *walk) {
    int best = 0;
    for (int d = 1; d < walk->rank; d++)
        if (walk->strides[d][1] != 0 && llabs(walk->strides[d][1]) < llabs(walk->strides[best][1]))
            best = d;
    return best;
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

void hc_transfer(const hc_tensor *to, const hc_tensor *from) {
    job j = {.sides = {*to, hc_view_broadcast(from, to)}};
    if (hc_elements(to) == 0 ||
        (to->data == from->data && to->dtype == from->dtype && hc_same_layout(to, from)))
        return;
    j.walk = hc_walk_plan(j.sides, 2);
    int axis = crossing_axis(&j.walk);
    if (axis == 0 && lengthen_line(&j.walk)) axis = 1;
    if (axis == 0) {
        hc_walk_parallel(&j.walk, 1, copy_line, &j);
        return;
    }
    j.across = j.walk.dims[axis];
    j.band = TILE * (TILE / HC_MIN(TILE, j.walk.dims[0]));
    memcpy(j.across_strides, j.walk.strides[axis], sizeof j.across_strides);
    j.walk.dims[axis] = 1;
    hc_parallel_for(hc_walk_lines(&j.walk) * bands_of(&j),
                    HC_MIN(j.band, j.across) * j.walk.dims[0], copy_bands, &j);
}

void hc_fill(const hc_tensor *to, double value) {
    uint64_t element;
    hc_convert(&element, to->dtype, 1, &value, ACL_DOUBLE, 1, 1);
    hc_transfer(to, &(hc_tensor){.dtype = to->dtype, .data = &element});
}

double hc_first_real(const hc_tensor *t) {
    double value;
    hc_convert(&value, ACL_DOUBLE, 1, t->data, t->dtype, 1, 1);
    return value;
}
