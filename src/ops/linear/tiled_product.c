/* A whole product, as tiles of the result that threads share. */
#include "ops/linear/matmul.h"
#include "ops/transfer.h"

/* The matrix unit is so quick that only a tall tile repays packing a panel for it. */
enum { TILE_ROWS = 192, AMX_TILE_ROWS = 512, AMX_LEFT_ELEMENTS = 1 << 19, AMX_LEAST_ROWS = 5 };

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
    void *panel = hc_scratch_of(j->args, s->panels, thread);
    hc_block tile = {hc_scratch_of(j->args, s->tiles, thread), HC_PANEL_WIDTH};
    hc_amx_block left = s->left;
    left.data = hc_scratch_of(j->args, s->left_blocks, thread);
    int64_t a_pitch = a->strides[a->rank - 2];
    const int64_t *y_strides = y->strides + y->rank - 2;
    for (int64_t item = begin; item < end; item++) {
        int64_t batch = item / (j->bands * j->columns);
        int64_t row = item / j->columns % j->bands * s->tile_rows;
        int64_t column = item % j->columns * HC_PANEL_WIDTH;
        int64_t rows = HC_MIN(s->tile_rows, j->height - row);
        hc_factor b = j->b;
        b.values = hc_matrix_of(&j->m->b, hc_batch_offset(&j->m->b, y, batch));
        b.first[1] = column;
        b.count[1] = HC_MIN(HC_PANEL_WIDTH, j->width - column);
        int64_t start = hc_batch_offset(a, y, batch) + row * a_pitch;
        if (left.parts) {
            for (int64_t r = 0; r < rows && (item == begin || column == 0); r++)
                hc_amx_set_row(left, r, hc_element(a, start + r * a_pitch), a->strides[a->rank - 1],
                               j->depth);
            hc_amx_multiply(tile, left, rows, &b, false, panel);
        } else {
            hc_panel_multiply(tile, (hc_block){hc_element(a, start), a_pitch}, rows, &b, false,
                              panel);
        }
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
    int64_t rows = ((const hc_product *)args->kernel->state)->tile_rows;
    j.bands = (j.height + rows - 1) / rows;
    j.columns = (j.width + HC_PANEL_WIDTH - 1) / HC_PANEL_WIDTH;
    int64_t cost = j.depth * HC_MIN(j.width, HC_PANEL_WIDTH) * (rows + 8) / 8;
    hc_parallel_for(hc_extent(&m.y, 0, last - 1) * j.bands * j.columns, cost, multiply_tiles, &j);
    return hc_product_finish(args);
}

static hc_status run(const hc_args *args) {
    return hc_tiled_product_run(args, (hc_factor){0});
}

static int64_t height_of(const hc_kernel *k) {
    hc_tensor y = hc_matrices_of(k->state, k->in[HC_SOURCE], k->in[HC_WEIGHTS], k->out[0]).y;
    return y.dims[y.rank - 2];
}

bool hc_tiled_product_uses_amx(const hc_kernel *k) {
    hc_dtype dtype = k->in[HC_SOURCE].dtype;
    return dtype == k->in[HC_WEIGHTS].dtype && height_of(k) >= AMX_LEAST_ROWS && hc_amx_has(dtype);
}

void hc_tiled_product_plan(hc_kernel *k) {
    hc_product *s = k->state;
    hc_tensor *a = &k->in[HC_SOURCE];
    int inner = a->rank - 1 - (a->rank > 1 && s->transposes_a);
    bool uses_amx = hc_tiled_product_uses_amx(k);
    if (!uses_amx && (a->dtype != ACL_FLOAT || (a->dims[inner] > 1 && a->strides[inner] != 1)))
        hc_kernel_stage(k, a, ACL_FLOAT, hc_order_with_last(a->rank, 1U << inner));
    if (s->alpha != 1 || hc_present(&k->in[HC_BIAS]) || hc_present(&k->in[HC_RESIDUAL]))
        hc_kernel_stage_dense(k, &k->out[0], ACL_FLOAT); /* so as to round once */
    s->tile_rows = HC_MIN(height_of(k), uses_amx ? AMX_TILE_ROWS : TILE_ROWS);
    if (uses_amx) {
        s->tile_rows = HC_MIN(s->tile_rows,
                              (AMX_LEFT_ELEMENTS / a->dims[inner] / HC_AMX_STEP + 1) * HC_AMX_STEP);
        s->left = hc_amx_layout(s->tile_rows, a->dims[inner], 1);
        s->left_blocks = hc_kernel_thread_scratch(k, hc_amx_bytes(s->left));
    }
    s->panels = hc_kernel_thread_scratch(k, HC_PANEL_BYTES);
    s->tiles = hc_kernel_thread_scratch(k, hc_round_up((size_t)s->tile_rows, HC_AMX_STEP) *
                                               HC_PANEL_WIDTH * sizeof(float));
    s->linear.run = run;
}
