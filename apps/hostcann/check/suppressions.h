/* Findings that the user has asked not to hear of. Each line of the file is KIND:PATTERN. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"

typedef struct suppression {
    const char *kind, *pattern;
} suppression;

typedef HC_VECTOR(suppression) suppression_list;

/* Adds to the list, whose texts are never freed. False, having said why, if the file is bad. */
bool read_suppressions(const char *path, suppression_list *list);
bool is_suppressed(const suppression_list *list, const json_t *finding);
