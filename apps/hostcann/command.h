/* Each file commands/NAME.c defines `const subcommand NAME_command`, and the build lists them. */
#pragma once

enum { USAGE_ERROR = 2 };

typedef struct subcommand {
    const char *name, *usage, *purpose;
    const char *help; /* it ends with an example */
    /* Gets the arguments from its own name on, and gives the exit status. */
    int (*main)(int argc, char **argv);
} subcommand;
