/* An operator's attributes: named lists of integers or reals, and strings. They own nothing, so
 * whoever keeps them copies them with hc_attrs_merge. A failed check gives HC_INVALID. */
#pragma once

#include "base/arena.h"
#include "ops/dtype.h"

typedef enum hc_attr_kind { HC_ATTR_INTS, HC_ATTR_REALS, HC_ATTR_STRING } hc_attr_kind;

typedef struct hc_attr {
    const char *name;
    hc_attr_kind kind;
    size_t count;     /* of numbers. One number is a list of one. */
    const void *data; /* int64_t, double, or a C string */
} hc_attr;

typedef struct hc_attrs {
    size_t count;
    const hc_attr *items;
} hc_attrs;

/* Literals, which last to the end of the enclosing block. */
#define HC_INTS(name, values, count) ((hc_attr){name, HC_ATTR_INTS, (size_t)(count), values})
#define HC_INT(name, value) HC_INTS(name, &(int64_t){value}, 1)
#define HC_REAL(name, value) ((hc_attr){name, HC_ATTR_REALS, 1, &(double){value}})
/* Of an hc_scalar that outlives it. */
#define HC_SCALAR(name, scalar)                                                                    \
    ((hc_attr){name, (scalar).is_integer ? HC_ATTR_INTS : HC_ATTR_REALS, 1, &(scalar)})
#define HC_STRING(name, text) ((hc_attr){name, HC_ATTR_STRING, 0, text})
#define HC_ATTRS(...)                                                                              \
    ((hc_attrs){sizeof((hc_attr[]){__VA_ARGS__}) / sizeof(hc_attr), (hc_attr[]){__VA_ARGS__}})
#define HC_NO_ATTRS ((hc_attrs){0})

/* `spec` lists what is allowed, as "name:k name:k". The kind is i for an integer, I for a list of
 * them, f and F likewise for numbers, and s for a string. After this check the getters cannot go
 * wrong. */
hc_status hc_attrs_check(hc_attrs attrs, const char *spec);

/* The letter that a spec has for an attribute, or 0. */
char hc_attrs_kind(const char *spec, const char *name);

const hc_attr *hc_attr_find(hc_attrs attrs, const char *name);
int64_t hc_attr_int(hc_attrs attrs, const char *name, int64_t fallback);
double hc_attr_real(hc_attrs attrs, const char *name, double fallback);
hc_scalar hc_attr_scalar(hc_attrs attrs, const char *name, double fallback);
/* One number of a list of either kind. */
double hc_attr_real_at(const hc_attr *attr, size_t index);
const char *hc_attr_string(hc_attrs attrs, const char *name, const char *fallback);
/* The index of the value in a NULL-terminated list, whose first entry is the default. */
hc_status hc_attr_choice(hc_attrs attrs, const char *name, const char *const *choices, int *choice);

/* A deep copy of `base`, in which `extra` adds attributes or replaces them. */
hc_status hc_attrs_merge(hc_arena *arena, hc_attrs base, hc_attrs extra, hc_attrs *merged);
