/* A whole product, as tiles of the result that threads share. */
#include "ops/linear/matmul.h"
#include "ops/transfer.h"

enum { TILE_ROWS = 192, TILE_BYTES = TILE_ROWS * HC_PANEL_WIDTH * 4 };

typedef struct job {
    const hc_args *args;
    const hc_matrices *m;
    hc_factor b;
    int64_t height, width, depth;
    int64_t bands, columns; /* of tiles, in one matrix */
} job;

static void multiply_tiles(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const hc_tensor *a = &j->m->a, *y = &j->m->y;
    const hc_product *s = j->args->kernel->state;
    char *scratch = hc_scratch_of(j->args, s->tiles, thread);
    hc_block tile = {(float *)(scratch + HC_PANEL_BYTES), HC_PANEL_WIDTH};
    int64_t a_pitch = a->strides[a->rank - 2];
    const int64_t *y_strides = y->strides + y->rank - 2;
    for (int64_t item = begin; item < end; item++) {
        int64_t batch = item / (j->bands * j->columns);
        int64_t row = item / j->columns % j->bands * TILE_ROWS;
        int64_t column = item % j->columns * HC_PANEL_WIDTH;
        int64_t rows = HC_MIN(TILE_ROWS, j->height - row);
        hc_factor b = j->b;
        b.values = hc_matrix_of(&j->m->b, hc_batch_offset(&j->m->b, y, batch));
        b.first[1] = column;
        b.count[1] = HC_MIN(HC_PANEL_WIDTH, j->width - column);
        hc_block part = {hc_element(a, hc_batch_offset(a, y, batch) + row * a_pitch), a_pitch};
        hc_panel_multiply(tile, part, rows, &b, false, (float *)scratch);
        int64_t corner = hc_batch_offset(y, y, batch) + row * y_strides[0] + column * y_strides[1];
        for (int64_t r = 0; r < rows; r++)
            hc_convert(hc_element(y, corner + r * y_strides[0]), y->dtype, y_strides[1],
                       tile.data + r * tile.pitch, ACL_FLOAT, 1, b.count[1]);
    }
}

hc_status hc_tiled_product_run(const hc_args *args, hc_factor quantisation) {
    hc_matrices m = hc_matrices_of(args->kernel->state, hc_input(args, HC_SOURCE),
                                   hc_input(args, HC_WEIGHTS), hc_output(args, 0));
    int last = m.y.rank - 1;
    job j = {args, &m, quantisation, m.y.dims[last - 1], m.y.dims[last], m.a.dims[last], 0, 0};
    j.b.count[0] = j.depth;
    j.bands = (j.height + TILE_ROWS - 1) / TILE_ROWS;
    j.columns = (j.width + HC_PANEL_WIDTH - 1) / HC_PANEL_WIDTH;
    int64_t cost =
        j.depth * HC_MIN(j.width, HC_PANEL_WIDTH) * (HC_MIN(j.height, TILE_ROWS) + 8) / 8;
    hc_parallel_for(hc_extent(&m.y, 0, last - 1) * j.bands * j.columns, cost, multiply_tiles, &j);
    return hc_product_finish(args);
}

static hc_status run(const hc_args *args) {
    return hc_tiled_product_run(args, (hc_factor){0});
}

void hc_tiled_product_plan(hc_kernel *k) {
    hc_product *s = k->state;
    hc_tensor *a = &k->in[HC_SOURCE];
    int inner = a->rank - 1 - (a->rank > 1 && s->transposes_a);
    if (a->dtype != ACL_FLOAT || (a->dims[inner] > 1 && a->strides[inner] != 1))
        hc_kernel_stage(k, a, ACL_FLOAT, hc_order_with_last(a->rank, 1U << inner));
    if (s->alpha != 1 || hc_present(&k->in[HC_BIAS]) || hc_present(&k->in[HC_RESIDUAL]))
        hc_kernel_stage_dense(k, &k->out[0], ACL_FLOAT); /* so as to round once */
    s->tiles = hc_kernel_thread_scratch(k, HC_PANEL_BYTES + TILE_BYTES);
    s->run = run;
}
