#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "tree.h"

#define USAGE "hostcann env"

static const char help[] =
    "usage: " USAGE "\n"
    "Prints the shell commands that set ASCEND_HOME_PATH and the search paths, so that programs\n"
    "build and run against this hostcann.\n\n"
    "example: eval \"$(hostcann env)\"\n";

static void print_quoted(const char *text) {
    putchar('\'');
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*text);
    }
    putchar('\'');
}

static hc_status print_commands(void) {
    char root[PATH_MAX], view[PATH_MAX];
    HC_TRY(tree_root(root));

    const char *home = tree_view(root, view) == HC_OK ? view : root;
    if (home == root)
        fprintf(stderr,
                "hostcann env: warning: %s. Names such as runtime/ and lib64/stub are missing "
                "until XDG_CACHE_HOME is a folder that you can write.\n",
                hc_message());
    HC_REQUIRE(!strpbrk(home, ":;"), HC_INVALID,
               "a search path cannot hold %s, because of its colon or semicolon", home);

    fputs("_hostcann_home=", stdout);
    print_quoted(home);
    puts("; . \"$_hostcann_home/set_env.sh\"");
    return HC_OK;
}

static int env_main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) return refuse_usage(help);

    if (print_commands() == HC_OK) return EXIT_SUCCESS;
    fprintf(stderr, "hostcann env: %s\n", hc_message());
    puts("false"); /* eval does not see our exit status */
    return EXIT_FAILURE;
}

const subcommand env_command = {
    .name = "env",
    .usage = USAGE,
    .purpose = "Sets a shell up for building and running.",
    .help = help,
    .main = env_main,
};
