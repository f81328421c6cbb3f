/* Which of a stack's frames are worth a reader's time. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Replaces the recorded stack that the site has under the key with the program's own frames, and
 * adds those of libraries to the site's "folded". If the program has none, the stack has the
 * libraries'. Frames of hostcann, start-up code, the interpreter and test runners are dropped. */
void fold_stack(json_t *site, const char *key);
/* Whether the frame has a line in the program's own source. */
bool is_program_line(const json_t *frame);
