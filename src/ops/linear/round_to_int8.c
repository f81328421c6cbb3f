/* Clamps to the range from "low" to "high", and rounds to the nearest int8. NaN becomes 0. It is
 * the last step of quantising, and several times faster than a Cast, which must take any value. */
#include <math.h>

#include "base/half.h"
#include "ops/define.h"

/* The compiler vectorises a loop of a fixed length. */
enum { BLOCK = 64 };

typedef struct limits {
    float low, high;
} limits;

static hc_status infer(hc_kernel *k) {
    int64_t low = hc_attr_int(k->attrs, "low", INT8_MIN);
    int64_t high = hc_attr_int(k->attrs, "high", INT8_MAX);
    HC_CHECK(INT8_MIN <= low && low <= high && high <= INT8_MAX,
             "%lld to %lld is not a range of int8", (long long)low, (long long)high);

    *(limits *)k->state = (limits){.low = (float)low, .high = (float)high};
    k->out[0] = hc_dense_like(&k->in[0], ACL_INT8);
    return HC_OK;
}

static hc_status plan(hc_kernel *k) {
    hc_kernel_stage_dense(k, &k->in[0], ACL_FLOAT);
    hc_kernel_stage_dense(k, &k->out[0], ACL_INT8);
    return HC_OK;
}

static uint8_t level_of(float x, limits range) {
    const float shifter = 0x1.8p23F; /* adding it rounds to an integer, left in the low bits */
    float low = range.low + shifter, high = range.high + shifter, shifted = x + shifter;
    shifted = shifted < low ? low : shifted;
    shifted = shifted > high ? high : shifted;
    return (uint8_t)hc_float_bits(isnan(x) ? 0 : shifted);
}

static void round_all(uint8_t *restrict y, const float *restrict x, int64_t count, limits range) {
    int64_t done = 0;
    for (; done + BLOCK <= count; done += BLOCK)
        for (int i = 0; i < BLOCK; i++) y[done + i] = level_of(x[done + i], range);
    for (; done < count; done++) y[done] = level_of(x[done], range);
}

static void round_part(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hc_args *args = context;
    const float *x = hc_input(args, 0).data;
    uint8_t *y = hc_output(args, 0).data;
    round_all(y + begin, x + begin, end - begin, *(const limits *)args->kernel->state);
}

static hc_status run(const hc_args *args) {
    hc_parallel_for(hc_elements(&args->kernel->in[0]), 1, round_part, (void *)args);
    return HC_OK;
}

const hc_op hc_op_RoundToInt8 = {
    .name = "RoundToInt8",
    .min_inputs = 1,
    .max_inputs = 1,
    .dtypes = HC_NUMBERS,
    .attributes = "low:i high:i",
    .state_size = sizeof(limits),
    .infer = infer,
    .plan = plan,
    .run = run,
};
