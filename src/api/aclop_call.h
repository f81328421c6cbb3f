/* What the entry points of single operators share, whichever library they are in. */
#pragma once

#include "aclop/call.h"
#include "api/call.h"

/* The object behind an aclopAttr. */
typedef struct hc_attr_set {
    hc_object object;
    hc_arena arena;
    hc_attrs attrs;
} hc_attr_set;

/* One side of a call. `buffers` is NULL if the operator is only being compiled. */
typedef struct hc_aclop_side {
    int count;
    const aclTensorDesc *const *descs;
    const aclDataBuffer *const *buffers;
} hc_aclop_side;

/* The prototypes differ in what they call const. */
#define HC_ACLOP_SIDE(count, descs, buffers)                                                       \
    ((hc_aclop_side){count, (const aclTensorDesc *const *)(descs),                                 \
                     (const aclDataBuffer *const *)(buffers)})

typedef struct hc_aclop_arguments {
    const char *type;
    hc_aclop_side inputs, outputs;
    const aclopAttr *attr; /* may be NULL */
    hc_attrs own_attrs;    /* of a function that takes no aclopAttr */
    bool needs_model;
    bool updates_outputs; /* their descriptions get the true shapes */
} hc_aclop_arguments;

/* Copies all that the handles stand for into the arena. */
hc_status hc_aclop_decode(const hc_aclop_arguments *arguments, hc_arena *arena,
                          hc_aclop_call *decoded);
/* Queues the operator, and ends the call. */
aclError hc_aclop_finish_execute(hc_call *call, const hc_aclop_arguments *arguments,
                                 aclrtStream stream);
