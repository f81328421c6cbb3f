/* What decides each node's precision: the mode, and the files that --keep_dtype, --customize_dtypes
 * and --modify_mixlist name. A file that will not do gives HC_CANNOT_READ or HC_INVALID. */
#pragma once

#include "graph/graph.h"

typedef enum hc_precision_mode {
    HC_FLOAT16_ON_CHIP, /* the default. Here, the model's own types. */
    HC_FLOAT16_PRODUCTS_ON_CHIP,
    HC_OWN_TYPES,
    /* These round here too. */
    HC_FLOAT16,
    HC_FLOAT16_FACTORS,
    HC_MIXED_FLOAT16,
    HC_MIXED_BFLOAT16,
} hc_precision_mode;

static inline bool hc_precision_mode_rounds(hc_precision_mode mode) {
    return mode >= HC_FLOAT16;
}

/* In a mixed mode, a white operator has 16 bits, a black one its own type, and a gray one 16 bits
 * if all that it reads has. */
typedef enum hc_mix_list { HC_GRAY_LIST, HC_WHITE_LIST, HC_BLACK_LIST } hc_mix_list;

/* A line of --keep_dtype or --customize_dtypes. */
typedef struct hc_precision_rule {
    const char *flag, *name;
    bool names_type; /* of operator, and not one node */
    bool has_matched;
    size_t order; /* a later rule overrides an earlier */
    hc_precision precision;
} hc_precision_rule;

typedef struct hc_mix_change {
    const char *type;
    hc_mix_list list;
    bool adds;
} hc_mix_change;

/* Zeroed, it has the defaults. Its texts lie in the arena that it is read with. */
typedef struct hc_precision_rules {
    hc_precision_mode mode;
    HC_VECTOR(hc_precision_rule) of_nodes, of_types;
    HC_VECTOR(hc_mix_change) mix_changes;
} hc_precision_rules;

hc_status hc_precision_read_kept(hc_precision_rules *rules, hc_arena *arena, const char *path);
hc_status hc_precision_read_customized(hc_precision_rules *rules, hc_arena *arena,
                                       const char *path);
hc_status hc_precision_read_mix_lists(hc_precision_rules *rules, hc_arena *arena, const char *path);
/* As a line of --keep_dtype that names one node. The name must outlive the rules. */
hc_status hc_precision_keep(hc_precision_rules *rules, const char *node);
void hc_precision_rules_clear(hc_precision_rules *rules);

/* ---- choose.c ---- */

/* Must come between adding rules and choosing. */
void hc_precision_rules_sort(hc_precision_rules *rules);
/* The rule for a node, or NULL. It and all that it overrides are marked as matched. */
const hc_precision_rule *hc_precision_find_rule(hc_precision_rules *rules, const hc_node *node);
/* For a node that has no rule. `follows_narrow` is whether all that it reads has 16 bits. */
hc_precision hc_precision_by_mode(const hc_precision_rules *rules, const hc_node *node,
                                  bool follows_narrow);
