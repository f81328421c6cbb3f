/* What the rules of range inference are written with. A rule mirrors an operator's own inference,
 * on terms. It may assume that the node is valid, since otherwise nothing runs, but must not crash
 * if it is not. Whatever it leaves alone is unknown. */
#pragma once

#include "graph/graph.h"
#include "graph/range/term.h"

/* The most elements that a tensor may have for its numbers to be followed. */
enum { HC_MAX_NUMBERS = 64 };

/* What is known of a value in every run. */
typedef struct hc_facts {
    int rank; /* or HC_ANY_RANK */
    const hc_term *dims[HC_MAX_RANK];
    const hc_term *const *numbers; /* its elements, or NULL */
    hc_dtype dtype;                /* if it has numbers */
} hc_facts;

#define HC_NO_FACTS ((hc_facts){.rank = HC_ANY_RANK})

typedef struct hc_range_inference {
    hc_terms terms;
    size_t values_left; /* loops are gone through more than once, and may be nested */

    /* How the rules for If and Loop go back to the walk in infer.c. `inputs` and `outputs` have an
     * entry for each of the body's. */
    void (*infer_body)(struct hc_range_inference *inference, const hc_graph *body,
                       const hc_facts *inputs, hc_facts *outputs);
} hc_range_inference;

/* One node on its way through. */
typedef struct hc_rule_call {
    hc_range_inference *inference;
    hc_terms *t;
    const hc_node *node;
    hc_attrs attrs;
    int variant;
    const hc_facts *values; /* of the node's graph, by index */
    hc_facts *out;          /* one for each output */
} hc_rule_call;

typedef struct hc_range_rule {
    const hc_op *op; /* the rule also serves a composite that extends it */
    void (*infer)(hc_rule_call *c);
    int variant;
    bool takes_any_rank; /* otherwise it is called only if the first input's rank is known */
    /* Optional. Gives the outputs their numbers, if the first is small and of a fixed shape. */
    void (*compute)(hc_rule_call *c);
} hc_range_rule;

/* ---- Facts ---- */

bool hc_has_input(const hc_rule_call *c, int index);
/* Nothing is known of one that is absent. */
const hc_facts *hc_input_facts(const hc_rule_call *c, int index);
/* A negative axis counts from the end. One that is out of range may have any size. */
const hc_term *hc_dim(const hc_facts *x, int64_t axis);
/* The product of the sizes from axis `first` up to, but not including, `end`. */
const hc_term *hc_facts_extent(hc_terms *t, const hc_facts *x, int first, int end);
const hc_term *hc_facts_elements(hc_terms *t, const hc_facts *x);
/* The number of elements, or -1 if it varies or is over HC_MAX_NUMBERS. */
int hc_number_count(const hc_facts *x);
/* Room for a tensor's numbers. NULL if there is no memory. */
const hc_term **hc_numbers_create(hc_terms *t, int count);

/* The same shape, without the numbers. */
hc_facts hc_facts_shape(const hc_facts *x);
/* Of this rank, with any sizes. */
hc_facts hc_facts_of_rank(int64_t rank);
hc_facts hc_facts_of_dims(const hc_term *const *dims, int rank);
#define HC_FACTS(...)                                                                              \
    hc_facts_of_dims((const hc_term *[]){__VA_ARGS__},                                             \
                     (int)HC_COUNT(((const hc_term *[]){__VA_ARGS__})))
/* These leave an unknown rank so, and make one that is too large unknown. */
void hc_facts_insert(hc_facts *x, int axis, const hc_term *size);
void hc_facts_remove(hc_facts *x, int axis);
/* Appends the axes of `from` from `first` up to, but not including, `end`. */
void hc_facts_append(hc_facts *x, const hc_facts *from, int first, int end);
hc_facts hc_facts_broadcast(hc_terms *t, const hc_facts *a, const hc_facts *b);
/* Sets an output, if the node has it. */
void hc_set_output(hc_rule_call *c, int index, hc_facts facts);

/* ---- Attributes, and inputs that decide shapes ---- */

typedef struct hc_term_list {
    bool given;
    int count; /* -1 if it is not known */
    const hc_term *items[HC_MAX_NUMBERS];
} hc_term_list;

/* An attribute or else an input, whose index may be -1. A list that is not given is empty. */
hc_term_list hc_read_terms(const hc_rule_call *c, const char *name, int input);
/* The same for one number. */
const hc_term *hc_read_term(const hc_rule_call *c, const char *name, int input,
                            const hc_term *fallback);
/* The attribute "axis". False if it is out of range. */
bool hc_read_axis(const hc_rule_call *c, int64_t fallback, int rank, int *axis);
/* Resolves a list into `axes`, which has room for HC_MAX_RANK. An empty one gives 0, 1, 2 and so
 * on. False unless each is known, in range and there once. */
bool hc_resolve_axes(const hc_term_list *list, int rank, int *axes, unsigned *mask);

/* An input as [batch, heads, positions, features]. If it has three axes, the attribute counts its
 * heads. */
hc_facts hc_facts_by_heads(hc_rule_call *c, int input, const char *attribute);

/* Room for facts, all unknown, for hc_free. NULL if there is no memory. */
hc_facts *hc_facts_create(hc_terms *t, size_t count);

/* Rules that several families use. The first gives every output the first input's shape. */
void hc_infer_same_shape(hc_rule_call *c);
/* For an operator that only moves elements: those of its first input or, if it takes any number of
 * inputs, of them all. */
void hc_move_numbers(hc_rule_call *c);

/* The families, each ending with an unnamed entry. */
extern const hc_range_rule hc_arithmetic_rules[], hc_arrange_rules[], hc_select_rules[],
    hc_layer_rules[], hc_image_rules[], hc_control_rules[], hc_extension_rules[];
/* For a row of ops/elementwise/functions.h that no family names. */
extern const hc_range_rule hc_elementwise_rule;
