/* Holds a call to the chip's rules that list its operator in base/rules.ini. */
#pragma once

#include "aclnn/operator.h"
#include "base/rules.h"

/* Named as the table's keys, which explain them. */
typedef enum hc_rule_condition {
    HC_CONDITION_TAKES,
    HC_CONDITION_LACKS,
    HC_CONDITION_SAME_TYPE,
    HC_CONDITION_LABELLED,
    HC_CONDITION_SIZES,
    HC_CONDITION_MEMBERS,
    HC_CONDITION_INTEGERS,
    HC_CONDITION_OFFERED,
    HC_CONDITION_REPEATS,
} hc_rule_condition;

/* The multiples of `step` from `low` to `high`. */
typedef struct hc_rule_range {
    int64_t low, high, step;
} hc_rule_range;

typedef struct hc_rule_guard {
    size_t parameter;
    int64_t value;
} hc_rule_guard;

/* A rule, as it bears on one operator. */
typedef struct hc_operator_rule {
    const hc_rule *rule;
    const hc_rule_guard *when; /* or NULL for always */
    uint64_t parameters;       /* a bit for each that the condition is about */
    hc_rule_condition condition;
    hc_dtypes types;
    const hc_rule_range *ranges; /* up to one that is empty */
    size_t axes;
} hc_operator_rule;

/* Passes over an argument that is NULL or stale, for the binding to judge. */
hc_status hc_operator_rules_check(const hc_aclnn_op *op, const hc_argument *arguments);
hc_status hc_operator_rules_check_repeat(const hc_aclnn_op *op);
