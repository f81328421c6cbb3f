/* Each file commands/NAME.c defines `const subcommand NAME_command`, and the build lists them. */
#pragma once

#include <stdbool.h>

#include "common/output.h"

typedef struct subcommand {
    const char *name, *usage, *purpose;
    const char *help; /* it ends with an example */
    /* Gets the arguments from its own name on, and gives the exit status. */
    int (*main)(int argc, char **argv);
} subcommand;

/* Each prints the text, to standard output or error, and gives the exit status. */
int show_help(const char *text);
int refuse_usage(const char *text);

/* False unless all of the text is one number, from `low` to `high`. */
bool parse_integer(const char *text, long low, long high, long *value);
bool parse_real(const char *text, double low, double high, double *value);
