#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "command.h"
#include "common/output.h"

#define COMMAND(name) extern const subcommand name##_command;
COMMANDS
#undef COMMAND
#define COMMAND(name) &name##_command,
static const subcommand *const commands[] = {COMMANDS NULL};

static const subcommand *find_command(const char *name) {
    for (const subcommand *const *c = commands; *c; c++)
        if (strcmp(name, (*c)->name) == 0) return *c;
    return NULL;
}

static void list_commands(FILE *to) {
    for (const subcommand *const *c = commands; *c; c++)
        fprintf(to, "%s\n    %s\n", (*c)->usage, (*c)->purpose);
    fputs("\nEach takes --help and --version.\n\nexample: hostcann check ./app model.om\n", to);
}

static int dispatch(int argc, char **argv) {
    const subcommand *command = argc > 1 ? find_command(argv[1]) : NULL;
    int next = command ? 2 : 1;
    const char *argument = next < argc ? argv[next] : "";
    bool wants_help = strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;

    if (strcmp(argument, "--version") == 0) return show_help("hostcann " HC_VERSION "\n");
    if (command) return wants_help ? show_help(command->help) : command->main(argc - 1, argv + 1);
    if (wants_help) {
        list_commands(stdout);
        return EXIT_SUCCESS;
    }

    if (*argument) fprintf(stderr, "hostcann: there is no command \"%s\"\n", argument);
    list_commands(stderr);
    return USAGE_ERROR;
}

int main(int argc, char **argv) {
    output_begin();
    return output_end("hostcann", dispatch(argc, argv));
}
