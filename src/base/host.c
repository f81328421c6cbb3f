#include "base/host.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* ---- Control groups, as cgroups(7) describes them ---- */

/* Gives one group's limit, or 0 or less if it has none. */
typedef int64_t limit_reader(const char *folder);

/* The first or second number in a file. One that is missing, or "max", is 0. */
static int64_t read_number(const char *folder, const char *name, bool is_second) {
    char path[PATH_MAX + NAME_MAX], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file)) line[0] = 0;
    if (file) fclose(file);

    int64_t first = strtoll(line, &rest, 10);
    return is_second ? strtoll(rest, NULL, 10) : first;
}

static int64_t read_cores(const char *folder) {
    int64_t quota = read_number(folder, "cpu.max", false);
    int64_t period = read_number(folder, "cpu.max", true);
    if (quota <= 0) {
        quota = read_number(folder, "cpu.cfs_quota_us", false);
        period = read_number(folder, "cpu.cfs_period_us", false);
    }
    return quota > 0 && period > 0 ? hc_divide_up(quota, period) : 0;
}

static int64_t read_memory(const char *folder) {
    int64_t limit = read_number(folder, "memory.max", false);
    return limit > 0 ? limit : read_number(folder, "memory.limit_in_bytes", false);
}

/* Every ancestor's limit holds too. In a container, the folders of the group's own path may be
 * missing, and the mount's root is the group. */
static int64_t lower_along(const char *mount, const char *group, limit_reader *read,
                           int64_t least) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", mount, group);
    for (char *cut = strchr(folder, 0); cut; cut = strrchr(folder + strlen(mount), '/')) {
        *cut = 0;
        int64_t limit = read(folder);
        if (limit > 0) least = HC_MIN(least, limit);
    }
    return least;
}

static bool lists(char *controllers, const char *controller) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, controller) == 0) return true;
    return false;
}

/* Version 2 has one tree, whose line lists no controller. Version 1 has a tree for each. */
static int64_t lower_by_groups(const char *controller, limit_reader *read, int64_t least) {
    char own_mount[64], line[PATH_MAX];
    snprintf(own_mount, sizeof own_mount, CGROUP_ROOT "/%s", controller);
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return least;

    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        if (!*controllers)
            least = lower_along(CGROUP_ROOT, group, read, least);
        else if (lists(controllers, controller))
            least = lower_along(own_mount, group, read, least);
    }
    fclose(file);
    return least;
}

int hc_host_cores(void) {
    cpu_set_t set;
    int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)lower_by_groups("cpu", read_cores, HC_MAX(cores, 1));
}

size_t hc_host_memory(void) {
    int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return (size_t)lower_by_groups("memory", read_memory, installed);
}

/* ---- Resource limits ---- */

size_t hc_host_limit(int resource) {
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : (size_t)limit.rlim_cur;
}

hc_status hc_host_check_file_size(size_t size, hc_status failure) {
    size_t limit = hc_host_limit(RLIMIT_FSIZE);
    HC_REQUIRE(size <= limit, failure,
               "File too large: %zu bytes are over the limit on file size (ulimit -f), %zu", size,
               limit);
    return HC_OK;
}
