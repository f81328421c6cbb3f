#include <stdio.h>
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
    const subcommand *const *c = commands;
    while (*c && strcmp(name, (*c)->name) != 0) c++;
    return *c;
}

static void list_commands(FILE *to) {
    for (const subcommand *const *c = commands; *c; c++)
        fprintf(to, "%s\n    %s\n", (*c)->usage, (*c)->purpose);
    fputs("\nEach takes --help and --version.\n\nexample: hostcann check ./app model.om\n", to);
}

static int dispatch(int argc, char **argv) {
    const subcommand *command = argc > 1 ? find_command(argv[1]) : NULL;
    int next = command ? 2 : 1;
    const char *word = next < argc ? argv[next] : "";
    bool wants_help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
    if (strcmp(word, "--version") == 0) return puts("hostcann " HC_VERSION) < 0;
    if (command)
        return wants_help ? fputs(command->help, stdout) < 0 : command->main(argc - 1, argv + 1);
    if (!wants_help && *word) fprintf(stderr, "hostcann: there is no command \"%s\"\n", word);
    list_commands(wants_help ? stdout : stderr);
    return wants_help ? 0 : USAGE_ERROR;
}

int main(int argc, char **argv) {
    output_begin();
    return output_end("hostcann", dispatch(argc, argv));
}
