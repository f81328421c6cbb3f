#include "tools/check/alarm.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/json.h"

#define COMMAND_NAME "hostcann-check"
enum { LONGEST_LINE = 4096 };
enum { PARENT_FIELD = 4, START_TIME_FIELD = 22, SIZE_FIELD, CODE_FIELD = 26, STACK_FIELD = 28 };

typedef struct process {
    pid_t pid, parent;
    unsigned long long start_time, size, code, stack;
    bool is_command;
} process;

/* proc_pid_stat(5): the second field is a name in brackets, which may hold any character. */
static process inspect(pid_t pid) {
    char path[32], text[1024] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    if (fd >= 0) close(fd);

    process found = {.pid = pid, .is_command = strstr(text, " (" COMMAND_NAME ") ") != NULL};
    const char *at = is_read ? strrchr(text, ')') : NULL;
    for (int field = 3; at && (at = strchr(at + 1, ' ')); field++) {
        if (field == PARENT_FIELD) found.parent = (pid_t)strtol(at, NULL, 10);
        if (field == START_TIME_FIELD) found.start_time = strtoull(at, NULL, 10);
        if (field == SIZE_FIELD) found.size = strtoull(at, NULL, 10);
        if (field == CODE_FIELD) found.code = strtoull(at, NULL, 10);
        if (field == STACK_FIELD) found.stack = strtoull(at, NULL, 10);
    }
    return found;
}

pid_t hc_parent_of(pid_t pid) {
    return inspect(pid).parent;
}

/* exec notes where the code is only after it has laid out the environment. */
hc_image hc_image_of(pid_t pid) {
    process p = inspect(pid);
    return (hc_image){.stack = p.stack, .is_loading = p.size && !p.code};
}

/* In the abstract namespace. The time tells apart containers that share a network and a pid. */
static struct sockaddr_un address_of(process command) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, COMMAND_NAME "-%d-%llu",
             command.pid, command.start_time);
    return address;
}

static struct ucred peer_of(int connection) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

json_t *hc_alarm_line(const char *reason) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", program_invocation_short_name);
    return json_pack("{sssiso}", "unchecked", reason, "pid", getpid(), "name",
                     hc_json_string(name));
}

static bool tell(process command, const char *reason) {
    char text[LONGEST_LINE];
    json_t *line = hc_alarm_line(reason);
    size_t size = json_dumpb(line, text, sizeof text, JSON_COMPACT);
    json_decref(line);

    struct sockaddr_un address = address_of(command);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0) return false;
    bool is_told = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   peer_of(fd).pid == command.pid &&
                   send(fd, text, HC_MIN(size, sizeof text), MSG_NOSIGNAL) > 0;
    /* The command hangs up once it has seen whose descendant this is. */
    if (is_told) (void)TEMP_FAILURE_RETRY(recv(fd, text, 1, 0));
    close(fd);
    return is_told;
}

bool hc_alarm_raise(const char *reason) {
    for (pid_t pid = getppid(); pid > 0;) {
        process ancestor = inspect(pid);
        if (ancestor.is_command) return tell(ancestor, reason);
        pid = ancestor.parent;
    }
    return false;
}

int hc_alarm_listen(void) {
    prctl(PR_SET_NAME, COMMAND_NAME);
    struct sockaddr_un address = address_of(inspect(getpid()));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return -1;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static bool is_descendant(pid_t pid) {
    while (pid > 0 && pid != getpid()) pid = hc_parent_of(pid);
    return pid > 0;
}

static json_t *read_line(int connection) {
    char text[LONGEST_LINE];
    const struct timeval patience = {.tv_sec = 10};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    ssize_t size = recv(connection, text, sizeof text, 0);
    json_t *line = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    if (line) return line;
    return json_pack("{sssi}", "unchecked", "it did not say why", "pid", peer_of(connection).pid);
}

json_t *hc_alarm_receive(int listener) {
    json_t *line = NULL;
    for (int fd; !line && (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        if (is_descendant(peer_of(fd).pid)) line = read_line(fd);
    return line;
}
