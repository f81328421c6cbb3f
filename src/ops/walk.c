#include "ops/walk.h"

#include "base/parallel.h"

/* Threads get whole multiples of this, so that they do not share cache lines. */
enum { GRAIN = 64 };

hc_walk hc_walk_plan(const hc_tensor *tensors, int count) {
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

typedef struct tour {
    const hc_walk *walk;
    int64_t total;
    hc_walk_visitor *visit;
    void *context;
} tour;

static void visit_grains(void *context, int64_t first, int64_t last, int thread) {
    (void)thread;
    const tour *t = context;
    const hc_walk *walk = t->walk;
    int64_t begin = first * GRAIN, left = HC_MIN(last * GRAIN, t->total) - begin;
    hc_cursor cursor = hc_walk_seek(walk, begin / walk->dims[0]);
    for (int64_t skip = begin % walk->dims[0]; left > 0; skip = 0) {
        int64_t offsets[HC_WALK_OPERANDS], length = HC_MIN(left, walk->dims[0] - skip);
        for (int i = 0; i < walk->count; i++)
            offsets[i] = cursor.offsets[i] + skip * walk->strides[0][i];
        t->visit(t->context, offsets, length);
        left -= length;
        hc_walk_next(walk, &cursor);
    }
}

void hc_walk_parallel(const hc_walk *walk, int64_t cost, hc_walk_visitor *visit, void *context) {
    tour t = {walk, walk->dims[0] * hc_walk_lines(walk), visit, context};
    hc_parallel_for((t.total + GRAIN - 1) / GRAIN, cost * GRAIN, visit_grains, &t);
}
