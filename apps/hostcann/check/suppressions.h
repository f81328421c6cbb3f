/* Findings that the user has asked not to hear of. Each line of the file is KIND:PATTERN. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"

typedef struct suppression {
    const char *kind, *pattern;
    const char *path; /* of its file */
    int line;
    bool has_matched;
} suppression;

typedef HC_VECTOR(suppression) suppression_list;

/* Adds to the list, whose texts are never freed. False, having said why, if the file is bad. */
bool read_suppressions(const char *path, suppression_list *list);
/* Gives whether any matches, and marks each that does. */
bool apply_suppressions(suppression_list *list, const json_t *finding);
void list_unused_suppressions(const suppression_list *list);
