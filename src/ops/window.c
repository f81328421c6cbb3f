#include "ops/window.h"

#include <string.h>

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

static int64_t positions(const hc_window *w, int d, int64_t size, int64_t reach, bool round_up) {
    int64_t room = size + w->lead[d] + w->trail[d] - reach + (round_up ? w->stride[d] - 1 : 0);
    if (room < 0) return 0;
    int64_t count = room / w->stride[d] + 1;
    return count - (round_up && (count - 1) * w->stride[d] >=
                                    size + w->lead[d]); /* none starts in the padding */
}

hc_status hc_window_infer(hc_attrs attrs, const hc_tensor *x, const int64_t *size, bool transposed,
                          hc_window *w, hc_tensor *shape) {
    *shape = *x;
    w->rank = shape->rank - 2;
    HC_CHECK(w->rank >= 1 && w->rank <= HC_MAX_SPATIAL,
             "the input %s must have a batch, channels and 1 to 3 spatial axes", HC_SHAPE(shape));
    int padding;
    int64_t extra[HC_MAX_SPATIAL];
    HC_TRY(hc_attr_choice(attrs, "auto_pad",
                          (const char *[]){"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL},
                          &padding));
    HC_TRY(read_window(attrs, size, w));
    HC_TRY(read_list(attrs, "output_padding", w->rank, 0, extra));
    for (int d = 0; d < w->rank; d++) {
        int64_t in = shape->dims[2 + d], reach = (w->size[d] - 1) * w->dilation[d] + 1,
                stride = w->stride[d];
        if (padding != EXPLICIT) {
            int64_t total = transposed ? reach + extra[d] - stride
                                       : ((in + stride - 1) / stride - 1) * stride + reach - in;
            total = padding == VALID ? 0 : HC_MAX(total, 0);
            w->lead[d] = (total + (padding == SAME_LOWER)) / 2;
            w->trail[d] = total - w->lead[d];
        }
        w->trail[d] -= extra[d];
        int64_t out = transposed ? (in - 1) * stride + reach - w->lead[d] - w->trail[d]
                                 : positions(w, d, in, reach, hc_attr_int(attrs, "ceil_mode", 0));
        HC_CHECK(in > 0 && w->size[d] > 0 && out > 0, "a window of %s leaves no output from %s",
                 HC_DIMS(w->size, w->rank), HC_SHAPE(x));
        shape->dims[2 + d] = out;
    }
    return HC_OK;
}
