/* Resizing images. */
#include "ops/compose/resize.h"

#include "aclnn/arguments/resize.h"

enum { SPATIAL = 2 };

void hc_translate_upsample(hc_emitter *e, const hc_upsample_arguments *a) {
    hc_value x = a->self;
    HC_ENSURE(e, x->rank == 4 && x->dims[2] > 0 && x->dims[3] > 0 && a->output_size.count == 2,
              "self must be a batch of images, and outputSize a height and a width");

    hc_resized_axis axes[2];
    for (int d = 0; d < 2; d++) {
        int64_t from = x->dims[SPATIAL + d], to = a->output_size.values[d];
        HC_ENSURE(e, a->out->view.rank == 4 && a->out->view.dims[SPATIAL + d] == to,
                  "out does not have outputSize");
        axes[d] = (hc_resized_axis){.axis = SPATIAL + d,
                                    .from = from,
                                    .to = to,
                                    .scale = (double)to / (double)from,
                                    .end = 1};
    }
    hc_resize_method nearest = {.mode = HC_NEAREST, .mapping = HC_PYTORCH_NEAREST};
    hc_give_exactly(e, a->out, hc_resize(e, x, &nearest, axes, 2));
}
