#include "comm/request.h"

#include <stdio.h>

#include "ops/simd/simd.h"

static const struct {
    const char *name;
    size_t size;
    hc_dtype dtype; /* to reduce as */
} types[] = {
    [HCCL_DATA_TYPE_INT8] = {.name = "int8", .size = 1, .dtype = ACL_INT8},
    [HCCL_DATA_TYPE_INT16] = {.name = "int16", .size = 2, .dtype = ACL_INT16},
    [HCCL_DATA_TYPE_INT32] = {.name = "int32", .size = 4, .dtype = ACL_INT32},
    [HCCL_DATA_TYPE_FP16] = {.name = "fp16", .size = 2, .dtype = ACL_FLOAT16},
    [HCCL_DATA_TYPE_FP32] = {.name = "fp32", .size = 4, .dtype = ACL_FLOAT},
    [HCCL_DATA_TYPE_INT64] = {.name = "int64", .size = 8, .dtype = ACL_INT64},
    [HCCL_DATA_TYPE_UINT64] = {.name = "uint64", .size = 8, .dtype = ACL_UINT64},
    [HCCL_DATA_TYPE_UINT8] = {.name = "uint8", .size = 1, .dtype = ACL_UINT8},
    [HCCL_DATA_TYPE_UINT16] = {.name = "uint16", .size = 2, .dtype = ACL_UINT16},
    [HCCL_DATA_TYPE_UINT32] = {.name = "uint32", .size = 4, .dtype = ACL_UINT32},
    [HCCL_DATA_TYPE_FP64] = {.name = "fp64", .size = 8, .dtype = ACL_DOUBLE},
    [HCCL_DATA_TYPE_BFP16] = {.name = "bfp16", .size = 2, .dtype = ACL_BF16},
    [HCCL_DATA_TYPE_INT128] = {.name = "int128", .size = 16, .dtype = ACL_DT_UNDEFINED},
    [HCCL_DATA_TYPE_HIF8] = {.name = "hif8", .size = 1, .dtype = ACL_DT_UNDEFINED},
    [HCCL_DATA_TYPE_FP8E4M3] = {.name = "fp8e4m3", .size = 1, .dtype = ACL_DT_UNDEFINED},
    [HCCL_DATA_TYPE_FP8E5M2] = {.name = "fp8e5m2", .size = 1, .dtype = ACL_DT_UNDEFINED},
    [HCCL_DATA_TYPE_FP8E8M0] = {.name = "fp8e8m0", .size = 1, .dtype = ACL_DT_UNDEFINED},
};

static const struct {
    const char *name;
    hc_function function;
} reductions[] = {
    [HCCL_REDUCE_SUM] = {.name = "sum", .function = HC_FN_Add},
    [HCCL_REDUCE_PROD] = {.name = "prod", .function = HC_FN_Mul},
    [HCCL_REDUCE_MAX] = {.name = "max", .function = HC_FN_Max},
    [HCCL_REDUCE_MIN] = {.name = "min", .function = HC_FN_Min},
};

size_t hc_comm_type_size(uint32_t type) {
    return type < HC_COUNT(types) ? types[type].size : 0;
}

bool hc_comm_type_reduces(uint32_t type) {
    return hc_comm_type_size(type) && types[type].dtype != ACL_DT_UNDEFINED;
}

const char *hc_comm_type_name(uint32_t type) {
    return hc_comm_type_size(type) ? types[type].name : "an unknown type";
}

const char *hc_request_name(uint32_t kind) {
#define X(name) "Hccl" #name,
    static const char *const names[] = {HC_REQUEST_KINDS(X)};
#undef X
    return kind < HC_COUNT(names) ? names[kind] : "an unknown call";
}

hc_comm_signature_text hc_comm_signature_format(const hc_comm_signature *s) {
    char count[32] = "", reduction[16] = "", root[24] = "", traffic[64] = "";
    unsigned long long elements = s->count;
    if (s->direction != HC_UNDIRECTED)
        snprintf(traffic, sizeof traffic, " to %s count=%llu %s rank %u",
                 s->direction == HC_SENDS ? "send" : "receive", elements,
                 s->direction == HC_SENDS ? "to" : "from", s->peer);
    else if (!hc_has_counts_by_rank(s->kind))
        snprintf(count, sizeof count, "count=%llu, ", elements);
    if (s->reduction < HC_COUNT(reductions))
        snprintf(reduction, sizeof reduction, ", op=%s", reductions[s->reduction].name);
    if (s->root != HC_NOT_GIVEN) snprintf(root, sizeof root, ", root=%u", s->root);

    hc_comm_signature_text out;
    if (s->type == HC_NOT_GIVEN)
        snprintf(out.text, sizeof out.text, "%s", hc_request_name(s->kind));
    else
        snprintf(out.text, sizeof out.text, "%s(%stype=%s%s%s)%s", hc_request_name(s->kind), count,
                 hc_comm_type_name(s->type), reduction, root, traffic);
    return out;
}

bool hc_comm_signatures_agree(const hc_comm_signature *a, const hc_comm_signature *b) {
    return (a->kind == b->kind || a->direction != HC_UNDIRECTED) && a->type == b->type &&
           a->reduction == b->reduction && a->root == b->root && a->count == b->count;
}

/* The kernels are signed. With the top bit flipped, unsigned values compare as they should. */
static void flip_signs(hc_chunk *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) values->i64[i] ^= INT64_MIN;
}

void hc_comm_fold(const hc_comm_signature *s, void *out, const void *a, const void *b,
                  size_t size) {
    static const hc_scalar unscaled[3] = {{.real = 1}};
    const hc_simd *simd = hc_simd_get();
    hc_dtype dtype = types[s->type].dtype;
    hc_compute compute = hc_compute_for(dtype);
    hc_map_loop *loop = simd->map[reductions[s->reduction].function][compute];
    size_t width = types[s->type].size;
    if (dtype == hc_compute_dtype(compute)) {
        loop(out, (const void *[]){a, b}, (int64_t)(size / width), unscaled);
        return;
    }

    bool flips = dtype == ACL_UINT64 && s->reduction >= HCCL_REDUCE_MAX;
    hc_chunk sides[2];
    for (size_t at = 0; at < size; at += HC_CHUNK * width) {
        int64_t count = (int64_t)HC_MIN(HC_CHUNK, (size - at) / width);
        for (int i = 0; i < 2; i++) {
            simd->load[compute][dtype](&sides[i], (const char *)(i ? b : a) + at, 1, count);
            if (flips) flip_signs(&sides[i], count);
        }
        loop(sides, (const void *[]){&sides[0], &sides[1]}, count, unscaled);
        if (flips) flip_signs(sides, count);
        simd->store[compute][dtype]((char *)out + at, 1, sides, count);
    }
}
