#include "ops/attrs.h"

#include <assert.h>
#include <string.h>

char hc_attrs_kind(const char *spec, const char *name) {
    if (!spec) return 0;

    size_t length = strlen(name);
    for (const char *entry = spec; *entry;) {
        const char *colon = strchr(entry, ':');
        assert(colon && colon[1]);
        if ((size_t)(colon - entry) == length && memcmp(entry, name, length) == 0) return colon[1];

        entry = colon + 2;
        entry += strspn(entry, " ");
    }
    return 0;
}

static bool is_of_kind(const hc_attr *a, char kind) {
    switch (kind) {
    case 's': return a->kind == HC_ATTR_STRING;
    case 'f': return a->kind != HC_ATTR_STRING && a->count == 1;
    case 'F': return a->kind != HC_ATTR_STRING;
    case 'i': return a->kind == HC_ATTR_INTS && a->count == 1;
    default: return a->kind == HC_ATTR_INTS;
    }
}

static const char *kind_name(char kind) {
    switch (kind) {
    case 's': return "a string";
    case 'f': return "a number";
    case 'F': return "a list of numbers";
    case 'i': return "an integer";
    default: return "a list of integers";
    }
}

hc_status hc_attrs_check(hc_attrs attrs, const char *spec) {
    for (size_t i = 0; i < attrs.count; i++) {
        const hc_attr *a = &attrs.items[i];
        char kind = hc_attrs_kind(spec, a->name);
        HC_REQUIRE(kind, HC_INVALID, "the attribute \"%s\" is not supported", a->name);
        HC_REQUIRE(is_of_kind(a, kind), HC_INVALID, "the attribute \"%s\" must be %s", a->name,
                   kind_name(kind));
    }
    return HC_OK;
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

static hc_status copy_attr(hc_arena *arena, const hc_attr *from, hc_attr *to) {
    _Static_assert(sizeof(int64_t) == sizeof(double), "numbers of both kinds have one size");
    size_t size =
        from->kind == HC_ATTR_STRING ? strlen(from->data) + 1 : from->count * sizeof(int64_t);

    *to = *from;
    to->name = hc_arena_copy(arena, from->name, strlen(from->name) + 1);
    to->data = hc_arena_copy(arena, from->data, size);
    return to->name && to->data ? HC_OK : HC_NO_MEMORY;
}

hc_status hc_attrs_merge(hc_arena *arena, hc_attrs base, hc_attrs extra, hc_attrs *merged) {
    hc_attr *items = hc_arena_alloc(arena, base.count + extra.count, sizeof *items);
    if (!items) return HC_NO_MEMORY;

    size_t count = 0;
    for (size_t i = 0; i < base.count; i++) {
        bool is_replaced = hc_attr_find(extra, base.items[i].name);
        if (!is_replaced) HC_TRY(copy_attr(arena, &base.items[i], &items[count++]));
    }
    for (size_t i = 0; i < extra.count; i++)
        HC_TRY(copy_attr(arena, &extra.items[i], &items[count++]));

    *merged = (hc_attrs){.count = count, .items = items};
    return HC_OK;
}
