#include "ops/walk.h"

#include <assert.h>

#include "base/parallel.h"

/* Lines are always cut into segments of this length, however many threads there are. A vector loop
 * may round its last few elements differently, so where it ends must not vary. */
enum { SEGMENT = 4096 };

hc_walk hc_walk_plan(const hc_tensor *tensors, int count) {
    assert(count <= HC_WALK_OPERANDS);
    hc_walk walk = {.count = count};
    hc_order order = hc_order_of(tensors);
    for (int position = tensors->rank; position-- > 0;) {
        int axis = order.axes[position], last = walk.rank - 1;
        if (tensors->dims[axis] == 1) continue;

        bool continues = last >= 0;
        for (int i = 0; i < count && continues; i++)
            continues = tensors[i].strides[axis] == walk.strides[last][i] * walk.dims[last];
        if (continues) {
            walk.dims[last] *= tensors->dims[axis];
            continue;
        }

        for (int i = 0; i < count; i++) walk.strides[walk.rank][i] = tensors[i].strides[axis];
        walk.dims[walk.rank++] = tensors->dims[axis];
    }

    if (walk.rank == 0) walk.dims[walk.rank++] = 1;
    return walk;
}

hc_cursor hc_walk_seek(const hc_walk *walk, int64_t line) {
    hc_cursor cursor = {0};
    for (int d = 1; d < walk->rank && line > 0; d++) {
        cursor.index[d] = line % walk->dims[d];
        line /= walk->dims[d];
        for (int i = 0; i < walk->count; i++)
            cursor.offsets[i] += cursor.index[d] * walk->strides[d][i];
    }
    return cursor;
}

typedef struct job {
    const hc_walk *walk;
    int64_t segments; /* in a line */
    hc_walk_visitor *visit;
    void *context;
} job;

static void visit_segments(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const hc_walk *walk = j->walk;
    hc_cursor cursor = hc_walk_seek(walk, begin / j->segments);
    int64_t start = begin % j->segments * SEGMENT;

    for (int64_t segment = begin; segment < end; segment++) {
        int64_t offsets[HC_WALK_OPERANDS];
        for (int i = 0; i < walk->count; i++)
            offsets[i] = cursor.offsets[i] + start * walk->strides[0][i];
        j->visit(j->context, offsets, HC_MIN(SEGMENT, walk->dims[0] - start));

        start += SEGMENT;
        if (start >= walk->dims[0]) {
            start = 0;
            hc_walk_next(walk, &cursor);
        }
    }
}

void hc_walk_parallel(const hc_walk *walk, int64_t cost, hc_walk_visitor *visit, void *context) {
    job j = {.walk = walk,
             .segments = hc_divide_up(walk->dims[0], SEGMENT),
             .visit = visit,
             .context = context};
    hc_parallel_for(j.segments * hc_walk_lines(walk), cost * HC_MIN(walk->dims[0], SEGMENT),
                    visit_segments, &j);
}
