/* The graph engine's operator types. Each is a row in one of the files of types/. Its translation
 * only decodes inputs and attributes, and leaves the formula to ops/compose. */
#pragma once

#include "aclop/call.h"
#include "ops/compose/emitter.h"

typedef struct hc_aclop_type hc_aclop_type;

/* What a translation is given. Failures stick in the emitter. */
typedef struct hc_aclop_operation {
    const hc_aclop_type *type;
    const hc_aclop_call *call; /* for formats, and for the outputs' types */
    hc_attrs attrs;
    hc_value *in;  /* up to max_inputs can be looked at: missing ones are NULL */
    hc_value *out; /* all max_outputs of them are to be filled in */
} hc_aclop_operation;

struct hc_aclop_type {
    const char *name;
    int min_inputs, max_inputs;
    int max_outputs;        /* 0 means 1 */
    const char *attributes; /* as for hc_attrs_check */
    unsigned shape_inputs;  /* HC_INPUT(i) decides a shape, so the translation gets a constant */
    void (*translate)(hc_emitter *e, hc_aclop_operation *c);
    const hc_op *op; /* for translations that serve several types */
};

/* A row. The translation may be followed by more fields, with their names. */
#define HC_ACLOP(type, least_inputs, most_inputs, ...)                                             \
    {                                                                                              \
        .name = #type, .min_inputs = (least_inputs), .max_inputs = (most_inputs),                  \
        .translate = __VA_ARGS__                                                                   \
    }

/* Each list ends with a row that has no name. */
#define HC_ACLOP_FAMILIES(X)                                                                       \
    X(elementwise) X(image) X(layout) X(linear) X(recurrent) X(reduce) X(training)

#define X(family) extern const hc_aclop_type hc_aclop_##family##_types[];
HC_ACLOP_FAMILIES(X)
#undef X

/* Fails with HC_UNKNOWN_OPERATOR. */
hc_status hc_aclop_type_find(const char *name, const hc_aclop_type **type);
/* What can be checked while shapes are unknown: the counts and the attributes. */
hc_status hc_aclop_type_check(const hc_aclop_type *type, const hc_aclop_call *call);
/* Whether the input decides a shape, and is not a constant. */
bool hc_aclop_needs_value(const hc_aclop_type *type, const hc_aclop_call *call, int input);

/* ---- For translations ---- */

/* The type's `op` of all the inputs, with all the attributes. */
void hc_aclop_apply(hc_emitter *e, hc_aclop_operation *c);
/* A list that is a shape input, or else the attribute `name`. The input may be HC_NO_INPUT. */
hc_int_list hc_aclop_ints(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input);
/* The same for one integer. */
int64_t hc_aclop_int(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input,
                     int64_t fallback);
/* The same for one axis of a tensor, where a negative one counts from the end. */
int hc_aclop_axis(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input,
                  int64_t fallback, int rank);
/* The same for several, as a bit mask. */
unsigned hc_aclop_axes(hc_emitter *e, const hc_aclop_operation *c, const char *name, int input,
                       int rank);
