/* Holds a call to the chip's rules that list its operator in base/rules.ini. */
#pragma once

#include "aclnn/operator.h"
#include "base/rules.h"

typedef enum hc_rule_condition {
    HC_CONDITION_TYPES,
    HC_CONDITION_SAME_TYPE,
    HC_CONDITION_RANKS,
    HC_CONDITION_NOT_REPEATED,
} hc_rule_condition;

/* A rule, as it bears on one operator. */
typedef struct hc_operator_rule {
    const hc_rule *rule;
    hc_rule_condition condition;
    uint64_t parameters; /* a bit for each that the condition is about */
    hc_dtypes types;     /* that they may have */
    size_t min_rank, max_rank;
} hc_operator_rule;

/* Passes over an argument that is NULL or stale, for the binding to judge. */
hc_status hc_operator_rules_check(const hc_aclnn_op *op, const hc_argument *arguments);
hc_status hc_operator_rules_check_repeat(const hc_aclnn_op *op);
