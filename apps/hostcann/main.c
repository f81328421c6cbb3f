#include <stdio.h>
#include <string.h>

#include "base/status.h"
#include "command.h"

#define COMMAND(name) extern const subcommand name##_command;
COMMANDS
#undef COMMAND
#define COMMAND(name) &name##_command,
static const subcommand *const commands[] = {COMMANDS NULL};

int main(int argc, char **argv) {
    const char *wanted = argc > 1 ? argv[1] : "";
    for (const subcommand *const *c = commands; *c; c++)
        if (strcmp(wanted, (*c)->name) == 0) return (*c)->main(argc - 1, argv + 1);
    if (strcmp(wanted, "--version") == 0) return puts("hostcann " HC_VERSION) < 0;
    bool asked = strcmp(wanted, "--help") == 0 || strcmp(wanted, "-h") == 0;
    if (!asked && *wanted) fprintf(stderr, "hostcann: there is no command \"%s\"\n", wanted);
    for (const subcommand *const *c = commands; *c; c++)
        fprintf(asked ? stdout : stderr, "%s\n    %s\n", (*c)->usage, (*c)->purpose);
    return asked ? 0 : USAGE_ERROR;
}
