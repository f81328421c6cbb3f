/* Failures. A status is an ACL code, and the reason for it is a per-thread message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "acl/acl_base.h"

typedef int hc_status;

enum {
    HC_OK = 0,
    HC_INVALID = ACL_ERROR_INVALID_PARAM,
    HC_NO_MEMORY = ACL_ERROR_BAD_ALLOC,
    HC_UNSUPPORTED = ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
    HC_MESSAGE_SIZE = 1024,
};

#define HC_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define HC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HC_MAX(a, b) ((a) > (b) ? (a) : (b))

/* A message is one line of printable UTF-8, whatever names it quotes: see hc_text_escape. */
void hc_message_set(const char *format, ...) HC_PRINTF(1, 2);
void hc_message_prefix(const char *format, ...) HC_PRINTF(1, 2);
const char *hc_message(void);

/* Macros, so that static analysis sees which status comes back. */
#define hc_fail(status, ...) (hc_message_set(__VA_ARGS__), (hc_status)(status))
/* Passes a failure on, with "context: " put before its message. */
#define hc_fail_within(status, ...) (hc_message_prefix(__VA_ARGS__), (hc_status)(status))

#define HC_TRY(expression)                                                                         \
    do {                                                                                           \
        hc_status tried_ = (expression);                                                           \
        if (tried_ != HC_OK) return tried_;                                                        \
    } while (0)

#define HC_REQUIRE(condition, status, ...)                                                         \
    do {                                                                                           \
        if (!(condition)) return hc_fail(status, __VA_ARGS__);                                     \
    } while (0)

static inline int64_t hc_divide_up(int64_t dividend, int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

static inline size_t hc_round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}
