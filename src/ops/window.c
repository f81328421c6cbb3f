#include "ops/window.h"

#include <string.h>

enum { SPATIAL = 2 };
enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };
/* Far above any real model, and low enough that the arithmetic below cannot overflow. */
enum { LARGEST_SETTING = 1 << 18 };

static hc_status read_list(hc_attrs attrs, const char *name, int64_t count, int64_t least,
                           int64_t *values) {
    hc_int_list list;
    HC_TRY(hc_int_list_read(attrs, name, HC_ABSENT, &list));
    HC_CHECK(!list.given || (int64_t)list.count == count, "%s is %s, and must have %lld values",
             name, HC_DIMS(list.values, list.count), (long long)count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = list.given ? list.values[i] : least;
        HC_CHECK(values[i] >= least && values[i] <= LARGEST_SETTING,
                 "%s is %s, and each must be from %lld to %d", name,
                 HC_DIMS(list.values, list.count), (long long)least, LARGEST_SETTING);
    }
    return HC_OK;
}

static hc_status read_window(hc_attrs attrs, const int64_t *size, hc_window *w) {
    int64_t pads[2 * HC_MAX_SPATIAL];
    size_t bytes = (size_t)w->rank * sizeof(int64_t);
    bool sized = hc_attr_find(attrs, "kernel_shape");
    HC_CHECK(size || sized, "kernel_shape is missing");
    HC_TRY(read_list(attrs, "kernel_shape", w->rank, 1, w->size));
    HC_CHECK(!size || !sized || memcmp(size, w->size, bytes) == 0,
             "kernel_shape is %s, and the weights have %s", HC_DIMS(w->size, w->rank),
             HC_DIMS(size, w->rank));
    if (size) memcpy(w->size, size, bytes);

    HC_TRY(read_list(attrs, "strides", w->rank, 1, w->stride));
    HC_TRY(read_list(attrs, "dilations", w->rank, 1, w->dilation));
    HC_TRY(read_list(attrs, "pads", 2 * w->rank, 0, pads));
    memcpy(w->lead, pads, bytes);
    memcpy(w->trail, pads + w->rank, bytes);
    return HC_OK;
}

/* From a window's first element to its last, inclusive. */
static int64_t reach_of(const hc_window *w, int d) {
    return (w->size[d] - 1) * w->dilation[d] + 1;
}

/* The padding that makes the longer side `stride` times the shorter one. */
static int64_t same_padding(const hc_window *w, int d, int64_t size, bool transposed,
                            int64_t output_padding) {
    int64_t stride = w->stride[d];
    if (transposed) return HC_MAX(reach_of(w, d) + output_padding - stride, 0);
    int64_t last_start = (hc_divide_up(size, stride) - 1) * stride;
    return HC_MAX(last_start + reach_of(w, d) - size, 0);
}

static int64_t positions(const hc_window *w, int d, int64_t size, bool rounds_up) {
    int64_t stride = w->stride[d];
    int64_t room = size + w->lead[d] + w->trail[d] - reach_of(w, d);
    if (rounds_up) room += stride - 1;
    if (room < 0) return 0;

    int64_t last = room / stride;
    bool last_starts_in_padding = last * stride >= size + w->lead[d];
    return rounds_up && last_starts_in_padding ? last : last + 1;
}

hc_status hc_window_infer(hc_attrs attrs, const hc_tensor *x, const int64_t *size, bool transposed,
                          hc_window *w, hc_tensor *shape) {
    static const char *const paddings[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    *shape = *x;
    w->rank = x->rank - SPATIAL;
    HC_CHECK(w->rank >= 1 && w->rank <= HC_MAX_SPATIAL,
             "the input %s must have a batch, channels and 1 to 3 spatial axes", HC_SHAPE(x));

    int padding;
    int64_t output_padding[HC_MAX_SPATIAL];
    bool rounds_up = hc_attr_int(attrs, "ceil_mode", 0);
    HC_TRY(hc_attr_choice(attrs, "auto_pad", paddings, &padding));
    HC_TRY(read_window(attrs, size, w));
    HC_TRY(read_list(attrs, "output_padding", w->rank, 0, output_padding));

    for (int d = 0; d < w->rank; d++) {
        int64_t in = shape->dims[SPATIAL + d];
        if (padding != EXPLICIT) {
            int64_t total =
                padding == VALID ? 0 : same_padding(w, d, in, transposed, output_padding[d]);
            w->lead[d] = padding == SAME_LOWER ? total - total / 2 : total / 2;
            w->trail[d] = total - w->lead[d];
        }
        w->trail[d] -= output_padding[d];

        int64_t out = transposed
                          ? (in - 1) * w->stride[d] + reach_of(w, d) - w->lead[d] - w->trail[d]
                          : positions(w, d, in, rounds_up);
        HC_CHECK(in > 0 && w->size[d] > 0 && out > 0, "a window of %s leaves no output from %s",
                 HC_DIMS(w->size, w->rank), HC_SHAPE(x));
        shape->dims[SPATIAL + d] = out;
    }
    return HC_OK;
}
