/* Looking a call's arguments up by name. */
#include <string.h>

#include "aclnn/builder.h"
#include "ops/define.h"
#include "ops/transfer.h"

static hc_given *find(hc_builder *b, const char *name) {
    for (size_t i = 0; i < b->op->parameter_count; i++) {
        if (strcmp(b->op->parameters[i].name, name) != 0) continue;
        b->arguments[i].was_read = true;
        return &b->arguments[i];
    }
    return NULL;
}

static hc_parameter_kind kind_of(const hc_builder *b, const hc_given *given) {
    return b->op->parameters[given - b->arguments].kind;
}

static hc_tensor of_types(hc_builder *b, hc_tensor t, const char *name, uint32_t dtypes) {
    if (hc_building(b)) b->status = hc_check_dtype(&t, name, dtypes);
    return t;
}

hc_tensor hc_in_of(hc_builder *b, const char *name, uint32_t dtypes) {
    const hc_given *given = find(b, name);
    if (!given) return HC_ABSENT;
    return of_types(b, given->count ? b->tensors[given->input] : given->scalar, name, dtypes);
}

hc_tensor hc_in(hc_builder *b, const char *name) {
    return hc_in_of(b, name, HC_STORABLE);
}

hc_tensor hc_out_of(hc_builder *b, const char *name, uint32_t dtypes) {
    const hc_given *given = find(b, name);
    if (!given && strcmp(name, "out") == 0 && b->op->parameters[0].is_written)
        given = find(b, name = b->op->parameters[0].name);
    return given ? of_types(b, b->tensors[given->output], name, dtypes) : HC_ABSENT;
}

hc_tensor hc_out(hc_builder *b, const char *name) {
    return hc_out_of(b, name, HC_STORABLE);
}

hc_tensor hc_out_typed(hc_builder *b, const char *name, hc_dtype dtype) {
    hc_tensor t = hc_out(b, name);
    (void)HC_DEMAND(b, !hc_present(&t) || t.dtype == dtype, "%s is %s, and must be %s", name,
                    hc_dtype_name(t.dtype), hc_dtype_name(dtype));
    return t;
}

hc_tensor hc_in_image(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    aclFormat format = b->executor->bindings.items[given->input].format;
    bool channels_second =
        format != ACL_FORMAT_NHWC && format != ACL_FORMAT_NDHWC && format != ACL_FORMAT_HWCN;
    (void)HC_DEMAND(b, channels_second, "%s has format %d, and its channels must come second", name,
                    format);
    return hc_in_of(b, name, HC_FLOATS);
}

hc_tensors hc_in_list(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    return (hc_tensors){(int)given->count, b->tensors + given->input};
}

hc_tensors hc_out_list(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    return (hc_tensors){(int)given->count, b->tensors + given->output};
}

hc_ints hc_in_ints(hc_builder *b, const char *name) {
    const hc_given *given = find(b, name);
    return given ? given->ints : (hc_ints){0};
}

int64_t hc_in_int(hc_builder *b, const char *name, int64_t fallback) {
    const hc_given *given = find(b, name);
    return given ? given->argument.whole : fallback;
}

double hc_in_real(hc_builder *b, const char *name, double fallback) {
    const hc_given *given = find(b, name);
    if (given && kind_of(b, given) == HC_PARAMETER_REAL) return given->argument.real;
    return given && hc_present(&given->scalar) ? hc_first_real(&given->scalar) : fallback;
}

const char *hc_in_text(hc_builder *b, const char *name, const char *fallback) {
    const hc_given *given = find(b, name);
    return given && given->argument.pointer ? given->argument.pointer : fallback;
}

int hc_in_axis(hc_builder *b, const char *name, int rank) {
    int64_t axis = hc_in_int(b, name, 0), limit = HC_MAX(rank, 1);
    if (!HC_DEMAND(b, axis >= -limit && axis < limit, "%s is %lld, and must be from %lld to %lld",
                   name, (long long)axis, (long long)-limit, (long long)limit - 1))
        return 0;
    return (int)(axis < 0 ? axis + limit : axis);
}

unsigned hc_in_axes(hc_builder *b, const char *name, int rank) {
    const hc_given *given = find(b, name);
    unsigned mask = 0;
    if (!given || !hc_building(b)) return mask;
    if (kind_of(b, given) == HC_PARAMETER_WHOLE) return 1U << hc_in_axis(b, name, rank);
    if (hc_axes_resolve(given->ints.values, given->ints.count, HC_MAX(rank, 1), &mask) != HC_OK)
        b->status = hc_fail_within(HC_INVALID, "%s", name);
    return mask;
}

int hc_in_choice(hc_builder *b, const char *name, int limit) {
    int64_t choice = hc_in_int(b, name, 0);
    return HC_DEMAND(b, choice >= 0 && choice < limit, "%s is %lld, and only 0 to %d are supported",
                     name, (long long)choice, limit - 1)
               ? (int)choice
               : 0;
}

void hc_accept_math_type(hc_builder *b) {
    hc_in_choice(b, "cubeMathType", 5);
}
