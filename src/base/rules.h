/* What real chips are known to refuse. The rules are in rules.ini, and the rule a-b is hc_rule_a_b:
 *
 *     HC_TRY(hc_rule_at_most(&hc_rule_copy_batch, "the number of copies", count));
 *     HC_OBEY(&hc_rule_device_order, is_sorted, "it is \"%s\"", list);
 *
 * A rule that is not for the emulated chip, or that HOSTCANN_CHIP_RULES lifts, lets all pass.
 * Otherwise the status stands for the rule's own code, and the message names the chip, the rule
 * with its value, what was given, and what to do. */
#pragma once

#include "base/soc.h"

typedef struct hc_rule_value_by_chip {
    hc_socs chips;
    int64_t value;
} hc_rule_value_by_chip;

typedef struct hc_rule {
    const char *topic, *name;
    int index; /* in the table */
    hc_socs chips;
    int32_t code;
    const char *refuses, *advice;
    const hc_rule_value_by_chip *values; /* or NULL. The last is for every chip. */
} hc_rule;

#include "base/rule_names.inc"

bool hc_rule_applies(const hc_rule *rule);
/* Its limit or alignment on the emulated chip, even if it has been lifted. */
int64_t hc_rule_value(const hc_rule *rule);

/* Always fails. The text says what was given, as in "the width is 30". */
hc_status hc_rule_refuse(const hc_rule *rule, const char *format, ...) HC_PRINTF(2, 3);

/* Gives a status. The condition is only evaluated if the rule applies. */
#define hc_rule_check(rule, condition, ...)                                                        \
    (!hc_rule_applies(rule) || (condition) ? HC_OK : hc_rule_refuse(rule, __VA_ARGS__))
#define HC_OBEY(rule, condition, ...) HC_TRY(hc_rule_check(rule, condition, __VA_ARGS__))

/* These hold a number to the rule's value. */
hc_status hc_rule_at_most(const hc_rule *rule, const char *what, int64_t given);
hc_status hc_rule_at_least(const hc_rule *rule, const char *what, int64_t given);
/* The message has the next multiple. */
hc_status hc_rule_multiple(const hc_rule *rule, const char *what, int64_t given);

/* The rule that gave a status, or NULL. */
const hc_rule *hc_rule_of(hc_status status);

/* For the settings, as they are read: lifts the rule or topic of that name, or with NULL all of
 * them. False if there is none. */
bool hc_rules_lift(const char *name, size_t length);
