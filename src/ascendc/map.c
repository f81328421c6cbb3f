#include "ascendc/map.h"

#include <math.h>
#include <string.h>

static const hc_function functions[] = {[HC_ASC_Move] = HC_FN_FirstPower, /* between two types */
#define ROW(name) [HC_ASC_##name] = HC_FN_##name,
                                        HC_ASC_FUNCTIONS(ROW)
#undef ROW
};

/* Each is the factor 1 of a sum, or chooses C's remainder. */
static const hc_scalar parameters[3] = {{.real = 1}};

static bool is_bitwise(int32_t function) {
    return function == HC_ASC_BitwiseNot || function == HC_ASC_BitwiseAnd ||
           function == HC_ASC_BitwiseOr || function == HC_ASC_BitwiseXor;
}

static hc_dtype as_bits(hc_dtype dtype) {
    static const hc_dtype by_size[] = {
        [1] = ACL_UINT8, [2] = ACL_UINT16, [4] = ACL_UINT32, [8] = ACL_INT64};
    return by_size[hc_dtype_size(dtype)];
}

static void move_elements(void *result, hc_elements from, int64_t count) {
    size_t size = hc_dtype_size(from.dtype);
    if (from.stride)
        memmove(result, from.data, (size_t)count * size);
    else
        hc_simd_get()->move[__builtin_ctzl(size)](result, 1, from.data, 0, count);
}

static bool swiglu(void *out, const void *const *in, int64_t count, const hc_scalar *unused) {
    (void)unused;
    const float *values = in[0], *gates = in[1], *beta = in[2];
    assert(values && gates && beta);
    for (int64_t i = 0; i < count; i++)
        ((float *)out)[i] = values[i] * gates[i] / (1 + expf(-beta[i] * gates[i]));
    return false;
}

static hc_map_loop *find_loop(int32_t function, hc_compute compute) {
    if (function == HC_ASC_SwiGlu) return compute == HC_F32 ? swiglu : NULL;
    return hc_simd_get()->map[functions[function]][compute];
}

bool hc_elements_map(int32_t function, void *result, hc_dtype dtype, const hc_elements *inputs,
                     int input_count, int64_t count) {
    if (function == HC_ASC_Move && inputs[0].dtype == dtype) {
        move_elements(result, inputs[0], count);
        return true;
    }

    const hc_simd *simd = hc_simd_get();
    bool rectifies = function & HC_ASC_THEN_RELU;
    function &= ~HC_ASC_THEN_RELU;
    if (is_bitwise(function)) dtype = as_bits(dtype);
    hc_compute compute = hc_compute_for(is_bitwise(function) ? dtype : inputs[0].dtype);
    hc_dtype computed = hc_compute_dtype(compute);
    hc_map_loop *loop = find_loop(function, compute);
    if (!loop || !simd->store[compute][dtype]) return false;

    hc_chunk buffers[HC_MOST_OPERANDS];
    for (int64_t done = 0; done < count; done += HC_CHUNK) {
        int64_t length = HC_MIN(count - done, HC_CHUNK);
        const void *values[HC_MOST_OPERANDS] = {0};
        for (int i = 0; i < input_count; i++) {
            hc_elements in = inputs[i];
            if (is_bitwise(function)) in.dtype = dtype;
            if (!simd->load[compute][in.dtype]) return false;
            const char *at = (const char *)in.data + done * in.stride * hc_dtype_size(in.dtype);
            bool is_direct = in.dtype == computed && in.stride == 1;
            if (!is_direct && (in.stride || done == 0))
                simd->load[compute][in.dtype](&buffers[i + 1], at, in.stride, length);
            values[i] = is_direct ? at : (const void *)&buffers[i + 1];
        }

        char *place = (char *)result + done * hc_dtype_size(dtype);
        void *out = dtype == computed ? place : (void *)&buffers[0];
        loop(out, values, length, parameters);
        if (rectifies)
            simd->map[HC_FN_Relu][compute](out, (const void *[]){out}, length, parameters);
        if (out != place) simd->store[compute][dtype](place, 1, out, length);
    }
    return true;
}

static void map_or_stop(hc_core *core, int32_t function, void *result, hc_dtype dtype,
                        const hc_elements *inputs, int input_count, int64_t count) {
    if (!hc_elements_map(function, result, dtype, inputs, input_count, count))
        hc_core_stop(core, HC_BAD_CALL, "does not take %s", hc_dtype_name(inputs[0].dtype));
}

/* Whether a later repeat may read what an earlier one has written. */
static bool overlaps_in_part(hc_asc_operand to, hc_asc_operand from, int64_t count) {
    uint64_t to_low = to.tensor->bufferAddr, from_low = from.tensor->bufferAddr;
    uint64_t to_high = to_low + (uint64_t)count * hc_dtype_size(to.dtype);
    uint64_t from_high = from_low + (uint64_t)count * hc_dtype_size(from.dtype);
    bool are_same = to_low == from_low && to_high == from_high;
    return !are_same && to_low < from_high && from_low < to_high;
}

/* The usual case, in one pass. */
static bool map_contiguous(hc_core *core, int32_t function, const hc_lanes *lanes,
                           const hc_asc_operand *operands, int count) {
    int64_t length = hc_lanes_contiguous(lanes, operands[0]);
    for (int i = 1; length > 0 && i < count; i++) {
        if (hc_lanes_contiguous(lanes, operands[i]) != length) return false;
        if (operands[i].tensor && overlaps_in_part(operands[0], operands[i], length)) return false;
    }
    if (length <= 0) return length == 0;

    hc_elements inputs[HC_MOST_OPERANDS] = {0};
    for (int i = 1; i < count; i++) {
        const hc_asc_operand *from = &operands[i];
        size_t size = (size_t)length * hc_dtype_size(from->dtype);
        if (from->tensor && hc_tag_get(core, hc_local_reach(core, from->tensor, 0, size), size))
            return false;
        inputs[i] = (hc_elements){.data = &from->scalar, .dtype = from->dtype};
    }

    for (int i = 1; i < count; i++) {
        if (!operands[i].tensor) continue;
        size_t size = (size_t)length * hc_dtype_size(operands[i].dtype);
        inputs[i].data = hc_local_read(core, operands[i].tensor, 0, size);
        inputs[i].stride = 1;
    }
    hc_dtype dtype = operands[0].dtype;
    char *result =
        hc_local_write(core, operands[0].tensor, 0, (size_t)length * hc_dtype_size(dtype));
    map_or_stop(core, function, result, dtype, inputs + 1, count - 1, length);
    return true;
}

void hc_lanes_map(hc_core *core, int32_t function, hc_asc_lanes given,
                  const hc_asc_operand *operands, int count) {
    assert(count >= 2 && count <= HC_MOST_OPERANDS);
    hc_lanes lanes = hc_lanes_resolve(core, given, operands, count);
    if (map_contiguous(core, function, &lanes, operands, count)) return;

    hc_repeat parts[HC_MOST_OPERANDS];
    hc_elements inputs[HC_MOST_OPERANDS];
    for (int64_t repeat = 0; repeat < lanes.repeats; repeat++) {
        memset(parts[0].tags, 0, sizeof parts[0].tags);
        for (int i = 1; i < count; i++) {
            hc_repeat_load(core, &lanes, repeat, operands[i], &parts[i]);
            inputs[i] = (hc_elements){parts[i].bytes, operands[i].dtype, 1};
            for (int lane = 0; lane < HC_MOST_LANES; lane++)
                parts[0].tags[lane] = HC_MAX(parts[0].tags[lane], parts[i].tags[lane]);
        }
        map_or_stop(core, function, parts[0].bytes, operands[0].dtype, inputs + 1, count - 1,
                    lanes.width);
        hc_repeat_store(core, &lanes, repeat, operands[0], &parts[0]);
    }
}

void hc_asc_map(const char *call, int32_t function, hc_asc_lanes lanes,
                const hc_asc_operand *operands, int32_t count) {
    hc_lanes_map(HC_CORE_BEGIN(call, HC_PIPE_V), function, lanes, operands, count);
}
