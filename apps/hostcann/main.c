#include <stdio.h>
#include <string.h>

#include "base/status.h"
#include "commands.h"

static const struct {
    const char *name, *usage, *purpose;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"launch", LAUNCH_USAGE, "Runs a command as several ranks on this host.", launch_main},
};

int main(int argc, char **argv) {
    const char *wanted = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < HC_COUNT(commands); i++)
        if (strcmp(wanted, commands[i].name) == 0) return commands[i].main(argc - 1, argv + 1);
    if (strcmp(wanted, "--version") == 0) return puts("hostcann " HC_VERSION) < 0;
    bool asked = strcmp(wanted, "--help") == 0 || strcmp(wanted, "-h") == 0;
    if (!asked && *wanted) fprintf(stderr, "hostcann: there is no command \"%s\"\n", wanted);
    for (size_t i = 0; i < HC_COUNT(commands); i++)
        fprintf(asked ? stdout : stderr, "%s\n    %s\n", commands[i].usage, commands[i].purpose);
    return asked ? 0 : USAGE_ERROR;
}
