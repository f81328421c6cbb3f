#include "ops/attrs.h"

#include <string.h>

char hc_attrs_kind(const char *spec, const char *name) {
    size_t length = strlen(name);
    for (const char *colon; spec && (colon = strchr(spec, ':')); spec = colon[2] ? colon + 3 : NULL)
        if ((size_t)(colon - spec) == length && memcmp(spec, name, length) == 0) return colon[1];
    return 0;
}

hc_status hc_attrs_check(hc_attrs attrs, const char *spec) {
    for (size_t i = 0; i < attrs.count; i++) {
        const hc_attr *a = &attrs.items[i];
        char kind = hc_attrs_kind(spec, a->name);
        HC_REQUIRE(kind, HC_INVALID, "the attribute \"%s\" is not supported", a->name);
        bool fits = kind == 's' ? a->kind == HC_ATTR_STRING
                    : kind == 'f' || kind == 'F'
                        ? a->kind != HC_ATTR_STRING && (kind == 'F' || a->count == 1)
                        : a->kind == HC_ATTR_INTS && (kind == 'I' || a->count == 1);
        HC_REQUIRE(fits, HC_INVALID, "the attribute \"%s\" must be %s", a->name,
                   kind == 's'   ? "a string"
                   : kind == 'f' ? "a number"
                   : kind == 'F' ? "a list of numbers"
                   : kind == 'i' ? "an integer"
                                 : "a list of integers");
    }
    return HC_OK;
}

bool hc_attrs_allow(const char *spec, const char *name) {
    return hc_attrs_kind(spec, name);
}

const hc_attr *hc_attr_find(hc_attrs attrs, const char *name) {
    for (size_t i = 0; i < attrs.count; i++)
        if (strcmp(attrs.items[i].name, name) == 0) return &attrs.items[i];
    return NULL;
}

int64_t hc_attr_int(hc_attrs attrs, const char *name, int64_t fallback) {
    const hc_attr *a = hc_attr_find(attrs, name);
    return a && a->kind == HC_ATTR_INTS && a->count ? *(const int64_t *)a->data : fallback;
}

double hc_attr_real(hc_attrs attrs, const char *name, double fallback) {
    const hc_attr *a = hc_attr_find(attrs, name);
    return a && a->count ? hc_attr_real_at(a, 0) : fallback;
}

hc_scalar hc_attr_scalar(hc_attrs attrs, const char *name, double fallback) {
    const hc_attr *a = hc_attr_find(attrs, name);
    if (!a || !a->count) return (hc_scalar){.real = fallback};
    if (a->kind == HC_ATTR_REALS) return (hc_scalar){.real = *(const double *)a->data};
    return (hc_scalar){.integer = *(const int64_t *)a->data, .is_integer = true};
}

double hc_attr_real_at(const hc_attr *a, size_t index) {
    return a->kind == HC_ATTR_INTS ? (double)((const int64_t *)a->data)[index]
                                   : ((const double *)a->data)[index];
}

const char *hc_attr_string(hc_attrs attrs, const char *name, const char *fallback) {
    const hc_attr *a = hc_attr_find(attrs, name);
    return a && a->kind == HC_ATTR_STRING ? a->data : fallback;
}

hc_status hc_attr_choice(hc_attrs attrs, const char *name, const char *const *choices,
                         int *choice) {
    const char *value = hc_attr_string(attrs, name, choices[0]);
    for (*choice = 0; choices[*choice]; ++*choice)
        if (strcmp(choices[*choice], value) == 0) return HC_OK;
    return hc_fail(HC_INVALID, "%s \"%s\" is not supported", name, value);
}

hc_status hc_attrs_merge(hc_arena *arena, hc_attrs base, hc_attrs extra, hc_attrs *merged) {
    hc_attr *items = hc_arena_alloc(arena, base.count + extra.count, sizeof *items);
    if (!items) return HC_NO_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < base.count + extra.count; i++) {
        hc_attr a = i < base.count ? base.items[i] : extra.items[i - base.count];
        if (i < base.count && hc_attr_find(extra, a.name)) continue;
        a.name = hc_arena_copy(arena, a.name, strlen(a.name) + 1);
        a.data = hc_arena_copy(arena, a.data,
                               a.kind == HC_ATTR_STRING ? strlen(a.data) + 1
                                                        : a.count * sizeof(int64_t));
        if (!a.name || !a.data) return HC_NO_MEMORY;
        items[count++] = a;
    }
    *merged = (hc_attrs){count, items};
    return HC_OK;
}
