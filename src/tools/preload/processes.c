/* Starting and ending processes. Runners such as tox and `env -i` give a program an environment of
 * their own, so the checker's variables are put back into it.
 *
 * All this may run in the child of a vfork, and so uses the stack and not the heap. */
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/preload/interpose.h"

enum { MOST_KEPT = 16 };

/* As NAME=VALUE, from when this process started. */
static char *kept[MOST_KEPT];
static size_t kept_count, kept_bytes;

static struct {
    __typeof__(&execve) execve;
    __typeof__(&execvpe) execvpe;
    __typeof__(&fexecve) fexecve;
    __typeof__(&posix_spawn) posix_spawn, posix_spawnp;
    __typeof__(&_exit) _exit;
} real;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

#define LOOK_UP(name) real.name = (__typeof__(real.name))dlsym(RTLD_NEXT, #name)

/* Another library's constructor may need it before this one has run. */
__attribute__((constructor)) static void set_up(void) {
    if (real._exit) return;
    LOOK_UP(execve);
    LOOK_UP(execvpe);
    LOOK_UP(fexecve);
    LOOK_UP(posix_spawn);
    LOOK_UP(posix_spawnp);
    LOOK_UP(_exit);

    for (char **entry = environ; entry && *entry && kept_count < MOST_KEPT; entry++) {
        bool is_ours =
            starts_with(*entry, HC_CHECK_PREFIX) || starts_with(*entry, "MSTX_INJECTION_PATH=");
        char *copy = is_ours && strchr(*entry, '=') ? strdup(*entry) : NULL;
        if (!copy) continue;
        kept[kept_count++] = copy;
        kept_bytes += strlen(copy) + 1;
    }
}

/* Where the variable that `like` sets is, or else the NULL that ends them. */
static char **find_variable(char **variables, const char *like) {
    size_t length = strcspn(like, "=") + 1;
    while (*variables && strncmp(*variables, like, length) != 0) variables++;
    return variables;
}

void restore_variables(void) {
    for (size_t i = 0; i < kept_count; i++)
        if (!environ || !*find_variable(environ, kept[i])) putenv(kept[i]);
}

/* As NAME=ITEM, or NULL if this variable names no list. */
static char *list_item_in(char *variable) {
    return starts_with(variable, HC_CHECK_ITEM_PREFIX) ? variable + strlen(HC_CHECK_ITEM_PREFIX)
                                                       : NULL;
}

static size_t count_of(char *const *variables) {
    size_t count = 0;
    while (variables && variables[count]) count++;
    return count;
}

/* Each kept variable may add itself and a list. */
static size_t most_pointers(char *const *given) {
    return count_of(given) + 2 * kept_count + 1;
}

static size_t room_for(char *const *given) {
    set_up();
    size_t room = most_pointers(given) * sizeof(char *) + kept_bytes;
    for (size_t i = 0; given && i < kept_count; i++) {
        const char *item = list_item_in(kept[i]);
        const char *list = item ? *find_variable((char **)given, item) : NULL;
        if (list) room += strlen(list);
    }
    return room;
}

/* Any longer list is written at *text, which moves past it. */
static void add_to_list(char **variables, char *item, char **text) {
    char **list = find_variable(variables, item);
    const char *value = strchr(item, '=') + 1;
    if (!*list || !strchr(*list, '=')[1]) {
        *list = item;
    } else if (!strstr(*list, value)) {
        char *longer = *text;
        *text = stpcpy(stpcpy(stpcpy(longer, *list), ":"), value) + 1;
        *list = longer;
    }
}

static char **complete(char *const *given, void *room) {
    size_t count = count_of(given), pointer_count = most_pointers(given);
    char **variables = room, *text = (char *)(variables + pointer_count);
    explicit_bzero(variables, pointer_count * sizeof *variables);
    for (size_t i = 0; i < count; i++) variables[i] = given[i];

    for (size_t i = 0; i < kept_count; i++) {
        char **place = find_variable(variables, kept[i]);
        if (!*place) *place = kept[i];
        /* A checker that runs under another has set items of its own. */
        bool is_ours = strcmp(*place, kept[i]) == 0;
        if (is_ours && list_item_in(kept[i])) add_to_list(variables, list_item_in(kept[i]), &text);
    }
    return variables;
}

/* Declares `completed`: the given variables and ours. */
#define COMPLETE(given)                                                                            \
    size_t size = room_for(given);                                                                 \
    void *room = alloca(size);                                                                     \
    char **completed = complete(given, room)

EXPORTED int execve(const char *path, char *const words[], char *const variables[]) {
    COMPLETE(variables);
    return real.execve(path, words, completed);
}

EXPORTED int execvpe(const char *file, char *const words[], char *const variables[]) {
    COMPLETE(variables);
    return real.execvpe(file, words, completed);
}

EXPORTED int fexecve(int fd, char *const words[], char *const variables[]) {
    COMPLETE(variables);
    return real.fexecve(fd, words, completed);
}

EXPORTED int execv(const char *path, char *const words[]) {
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *file, char *const words[]) {
    return execvpe(file, words, environ);
}

/* The forms that take a list of words, which ends with NULL. */
#define LISTING(name, base, variables)                                                             \
    EXPORTED int name(const char *program, const char *first, ...) {                               \
        va_list rest;                                                                              \
        size_t count = 1;                                                                          \
        va_start(rest, first);                                                                     \
        while (va_arg(rest, char *)) count++;                                                      \
        va_end(rest);                                                                              \
                                                                                                   \
        char **words = alloca((count + 1) * sizeof *words);                                        \
        words[0] = (char *)first;                                                                  \
        va_start(rest, first);                                                                     \
        for (size_t i = 1; i <= count; i++) words[i] = va_arg(rest, char *);                       \
        char **given = variables;                                                                  \
        va_end(rest);                                                                              \
        return base(program, words, given);                                                        \
    }

LISTING(execl, execve, environ)
LISTING(execlp, execvpe, environ)
LISTING(execle, execve, va_arg(rest, char **))

#define SPAWNING(name)                                                                             \
    EXPORTED int name(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,  \
                      const posix_spawnattr_t *attributes, char *const words[],                    \
                      char *const variables[]) {                                                   \
        COMPLETE(variables);                                                                       \
        return real.name(pid, program, actions, attributes, words, completed);                     \
    }

SPAWNING(posix_spawn)
SPAWNING(posix_spawnp)

/* Python's workers leave this way. */
EXPORTED void _exit(int status) {
    set_up();
    HOOKED(hooks->exits());
    real._exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) {
    _exit(status);
}
