#include "tools/janitor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tools/check/alarm.h"

#define PROCESS_NAME "hc-janitor"

typedef enum note_kind { NEW_CHILD, REAPED_CHILD, FOLDER } note_kind;

typedef struct note {
    note_kind kind;
    pid_t child;
    char path[PATH_MAX];
} note;

typedef HC_VECTOR(pid_t) pid_list;

static struct {
    pid_t pid;
    int socket;
    char variable[48]; /* its name is new each time, so commands can nest */
} janitor = {.socket = -1};

/* ---- In the janitor ---- */

static bool lists(const pid_list *list, pid_t pid) {
    HC_FOREACH (item, list)
        if (*item == pid) return true;
    return false;
}

static void drop(pid_list *list, pid_t pid) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == pid) list->items[i] = list->items[--list->count];
}

/* Whether a file of /proc/PID has the text as one of its records. */
static bool has_record(pid_t pid, const char *name, char separator, const char *text) {
    char path[64], *record = NULL;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    if (!file) return false;

    bool is_found = false;
    for (size_t room = 0; !is_found && getdelim(&record, &room, separator, file) > 0;)
        is_found = strcmp(record, text) == 0;
    free(record);
    fclose(file);
    return is_found;
}

/* During an exec, the environment reads as empty. */
static bool has_our_variable(pid_t pid) {
    enum { MOST_LOOKS = 2000, PAUSE_US = 1000 };
    for (int look = 0; look < MOST_LOOKS; look++, usleep(PAUSE_US)) {
        hc_image before = hc_image_of(pid);
        if (has_record(pid, "environ", 0, janitor.variable)) return true;

        hc_image after = hc_image_of(pid);
        if (!before.is_loading && !after.is_loading && before.stack == after.stack) break;
    }
    return false;
}

/* An inner command's janitor is spared, since it has that command to clean up after. */
static bool is_descendant(const pid_list *known, pid_t pid) {
    bool has_known_parent = known->count > 0 && lists(known, hc_parent_of(pid));
    return (has_known_parent || has_our_variable(pid)) &&
           !has_record(pid, "comm", '\n', PROCESS_NAME "\n");
}

/* Each is stopped as it is found, so that it neither starts more nor leaves orphans. */
static bool find_more(pid_list *known) {
    size_t count = known->count;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || lists(known, pid) || !is_descendant(known, pid)) continue;
        kill(pid, HC_PUSH(known, pid) == HC_OK ? SIGSTOP : SIGKILL);
    }
    if (processes) closedir(processes);
    return known->count > count;
}

static void kill_descendants(pid_list *known) {
    size_t child_count = known->count;
    HC_FOREACH (child, known) kill(*child, SIGSTOP);
    while (find_more(known)) {
    }

    for (size_t i = 0; i < known->count; i++) {
        kill(known->items[i], SIGKILL);
        if (i < child_count) kill(-known->items[i], SIGKILL); /* its group, if it has one */
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static _Noreturn void serve(int socket) {
    setsid(); /* a signal to the command's whole group must not reach us */
    prctl(PR_SET_NAME, PROCESS_NAME);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1); /* or whoever reads the command's output would wait for us */

    pid_list children = {0};
    char folder[PATH_MAX] = "";
    for (note n; TEMP_FAILURE_RETRY(recv(STDIN_FILENO, &n, sizeof n, 0)) > 0;) {
        if (n.kind == REAPED_CHILD) drop(&children, n.child);
        if (n.kind == NEW_CHILD) (void)HC_PUSH(&children, n.child);
        if (n.kind == FOLDER) memcpy(folder, n.path, sizeof folder);
    }

    kill_descendants(&children);
    if (*folder) nftw(folder, remove_entry, 3, FTW_DEPTH | FTW_PHYS);
    _exit(0);
}

/* ---- In the command ---- */

int hc_janitor_start(void) {
    assert(janitor.socket < 0);
    unsigned long long random;
    int ends[2];
    if (getentropy(&random, sizeof random) != 0) return errno;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    snprintf(janitor.variable, sizeof janitor.variable, "HOSTCANN_RUN_%016llX=1", random);

    janitor.pid = fork();
    int error = janitor.pid < 0 ? errno : 0;
    if (janitor.pid == 0) {
        close(ends[1]);
        serve(ends[0]);
    }

    close(ends[0]);
    if (error)
        close(ends[1]);
    else
        janitor.socket = ends[1];
    return error;
}

void hc_janitor_finish(void) {
    close(janitor.socket);
    janitor.socket = -1;
    (void)TEMP_FAILURE_RETRY(waitpid(janitor.pid, NULL, 0));
}

static void tell(const note *n) {
    size_t size = offsetof(note, path) + strlen(n->path) + 1;
    (void)TEMP_FAILURE_RETRY(send(janitor.socket, n, size, MSG_NOSIGNAL));
}

void hc_janitor_enrol(void) {
    putenv(janitor.variable);
    tell(&(note){.kind = NEW_CHILD, .child = getpid()});
}

void hc_janitor_forget(pid_t child) {
    tell(&(note){.kind = REAPED_CHILD, .child = child});
}

void hc_janitor_take_folder(const char *path) {
    note n = {.kind = FOLDER};
    snprintf(n.path, sizeof n.path, "%s", path);
    tell(&n);
}
