/* Non-maximum suppression. The result has room for the most rows of (batch, class, box) that could
 * be chosen, and a second output says how many were. */
#include <math.h>
#include <string.h>

#include "ops/define.h"

enum { BOXES, SCORES, OVERLAP, LEAST_SCORE };

typedef struct candidate {
    float score;
    int64_t index;
} candidate;

typedef struct box {
    float low[2], high[2];
} box;

typedef struct state {
    bool centred;
    int64_t limit; /* for each class */
    size_t heap;
} state;

static hc_status infer(hc_kernel *k) {
    state *s = k->state;
    const hc_tensor *boxes = &k->in[BOXES], *scores = &k->in[SCORES];
    HC_CHECK(k->output_count == 2, "it has two outputs, the rows and their count");
    HC_CHECK(boxes->rank == 3 && boxes->dims[2] == 4 && scores->rank == 3 &&
                 scores->dims[0] == boxes->dims[0] && scores->dims[2] == boxes->dims[1],
             "the scores %s do not fit the boxes %s", HC_SHAPE(scores), HC_SHAPE(boxes));
    for (int i = OVERLAP; i <= LEAST_SCORE; i++)
        HC_CHECK(hc_elements(&k->in[i]) <= 1, "a threshold has the shape %s", HC_SHAPE(&k->in[i]));
    s->centred = hc_attr_int(k->attrs, "center_point_box", 0);
    s->limit = HC_MIN(HC_MAX(hc_attr_int(k->attrs, "limit", 0), 0), boxes->dims[1]);
    k->out[0] = hc_dense(ACL_INT64, 2, (int64_t[]){hc_extent(scores, 0, 2) * s->limit, 3});
    k->out[1] = hc_dense(ACL_INT64, 1, &(int64_t){1});
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    for (int i = 0; i < k->input_count; i++) hc_kernel_stage_dense(k, &k->in[i], ACL_FLOAT);
    for (int i = 0; i < k->output_count; i++) hc_kernel_stage_dense(k, &k->out[i], ACL_INT64);
    ((state *)k->state)->heap =
        hc_kernel_scratch(k, (size_t)k->in[BOXES].dims[1] * sizeof(candidate));
    return HC_OK;
}

static bool precedes(candidate a, candidate b) {
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void sift_down(candidate *heap, int64_t count, int64_t at) {
    candidate moving = heap[at];
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moving)) break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static box box_at(const state *s, const float *numbers) {
    box b;
    for (int d = 0; d < 2; d++) {
        float first = numbers[d], second = numbers[2 + d];
        b.low[d] = s->centred ? first - second / 2 : HC_MIN(first, second);
        b.high[d] = s->centred ? first + second / 2 : HC_MAX(first, second);
    }
    return b;
}

static float intersection_over_union(box a, box b) {
    float shared = 1, areas[] = {1, 1};
    for (int d = 0; d < 2; d++) {
        float side = HC_MIN(a.high[d], b.high[d]) - HC_MAX(a.low[d], b.low[d]);
        if (side <= 0) return 0;
        shared *= side;
        areas[0] *= a.high[d] - a.low[d];
        areas[1] *= b.high[d] - b.low[d];
    }
    return shared / (areas[0] + areas[1] - shared);
}

/* Fills in the box of each row that it chooses for one class, and gives their number. */
static int64_t choose(const hc_args *args, const float *boxes, const float *scores,
                      int64_t (*rows)[3]) {
    const state *s = args->kernel->state;
    const float *overlap = hc_operand_data(args, OVERLAP),
                *least = hc_operand_data(args, LEAST_SCORE);
    candidate *heap = hc_scratch(args, s->heap);
    int64_t left = 0, chosen = 0;
    for (int64_t i = 0; i < args->kernel->in[BOXES].dims[1]; i++)
        if (!least || scores[i] > *least) heap[left++] = (candidate){scores[i], i};
    for (int64_t i = left / 2; i-- > 0;) sift_down(heap, left, i);
    while (left > 0 && chosen < s->limit) {
        int64_t best = heap[0].index, i = 0;
        heap[0] = heap[--left];
        sift_down(heap, left, 0);
        box b = box_at(s, boxes + 4 * best);
        while (i < chosen && !(intersection_over_union(b, box_at(s, boxes + 4 * rows[i][2])) >
                               (overlap ? *overlap : 0)))
            i++;
        if (i == chosen) rows[chosen++][2] = best;
    }
    return chosen;
}

static hc_status run(const hc_args *args) {
    hc_tensor boxes = hc_input(args, BOXES), scores = hc_input(args, SCORES),
              y = hc_output(args, 0);
    int64_t(*rows)[3] = y.data, found = 0, classes = scores.dims[1];
    if (rows) memset(rows, 0, hc_dense_bytes(&y));
    for (int64_t i = 0; rows && i < hc_extent(&scores, 0, 2); i++) {
        int64_t end = found + choose(args, hc_element(&boxes, i / classes * boxes.strides[0]),
                                     hc_element(&scores, i * scores.dims[2]), rows + found);
        for (; found < end; found++) {
            rows[found][0] = i / classes;
            rows[found][1] = i % classes;
        }
    }
    *(int64_t *)hc_output(args, 1).data = found;
    return HC_OK;
}

static double cost(const hc_kernel *k) {
    return 2 * (double)hc_elements(&k->operands[SCORES]) * (double)((const state *)k->state)->limit;
}

const hc_op hc_op_NonMaxSuppressionPadded = {
    .name = "NonMaxSuppressionPadded",
    .min_inputs = 2,
    .max_inputs = 4,
    .max_outputs = 2,
    .dtypes = HC_NARROW_FLOATS,
    .attributes = "center_point_box:i limit:i",
    .state_size = sizeof(state),
    .infer = infer,
    .plan = plan,
    .run = run,
    .cost = cost,
};
