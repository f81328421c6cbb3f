#include "base/rules.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/rules.inc"
#include "base/settings.h"

/* A rule's status is this plus its index: far above the named ones, and the injected ones. */
enum { FIRST_STATUS = 1 << 20 };

static bool is_lifted[HC_COUNT(rules)];

static bool is_named(const char *word, const char *name, size_t length) {
    return strlen(word) == length && memcmp(word, name, length) == 0;
}

bool hc_rules_lift(const char *name, size_t length) {
    bool is_found = false;
    for (size_t i = 0; i < HC_COUNT(rules); i++) {
        const hc_rule *rule = rules[i];
        if (!name || is_named(rule->topic, name, length) || is_named(rule->name, name, length))
            is_lifted[i] = is_found = true;
    }
    return is_found;
}

bool hc_rule_applies(const hc_rule *rule) {
    return hc_soc_in(hc_settings_get()->soc, rule->chips) && !is_lifted[rule->index];
}

int64_t hc_rule_value(const hc_rule *rule) {
    assert(rule->values);
    const hc_rule_value_by_chip *entry = rule->values;
    while (!hc_soc_in(hc_settings_get()->soc, entry->chips)) entry++;
    return entry->value;
}

typedef struct sentence {
    char text[HC_MESSAGE_SIZE / 2];
} sentence;

static sentence with_value(const hc_rule *rule, const char *text) {
    static const char mark[] = "{value}";
    const char *at = strstr(text, mark);

    sentence s;
    if (at)
        snprintf(s.text, sizeof s.text, "%.*s%lld%s", (int)(at - text), text,
                 (long long)hc_rule_value(rule), at + strlen(mark));
    else
        snprintf(s.text, sizeof s.text, "%s", text);
    return s;
}

hc_status hc_rule_refuse(const hc_rule *rule, const char *format, ...) {
    sentence given;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(given.text, sizeof given.text, format, arguments);
    va_end(arguments);

    return hc_fail(FIRST_STATUS + rule->index,
                   "the chip, an %s, refuses %s: %s. %s To run it here all the same, set "
                   "HOSTCANN_CHIP_RULES=off, or off:%s for this rule alone",
                   hc_settings_get()->soc->name, with_value(rule, rule->refuses).text, given.text,
                   with_value(rule, rule->advice).text, rule->name);
}

hc_status hc_rule_at_most(const hc_rule *rule, const char *what, int64_t given) {
    return hc_rule_check(rule, given <= hc_rule_value(rule), "%s is %lld", what, (long long)given);
}

hc_status hc_rule_at_least(const hc_rule *rule, const char *what, int64_t given) {
    return hc_rule_check(rule, given >= hc_rule_value(rule), "%s is %lld", what, (long long)given);
}

hc_status hc_rule_multiple(const hc_rule *rule, const char *what, int64_t given) {
    int64_t step = hc_rule_value(rule);
    return hc_rule_check(rule, given % step == 0,
                         "%s is %lld, and the next multiple of %lld is %zu", what, (long long)given,
                         (long long)step, hc_round_up((size_t)given, (size_t)step));
}

const hc_rule *hc_rule_of(hc_status status) {
    size_t index = (size_t)status - FIRST_STATUS;
    return index < HC_COUNT(rules) ? rules[index] : NULL;
}
