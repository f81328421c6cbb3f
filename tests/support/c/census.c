#include "census.h"

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/observer.h"
#include "base/settings.h"
#include "base/sync.h"
#include "memory/budget.h"

const char *const gauge_names[GAUGES] = {"handles",  "device bytes",  "descriptors",
                                         "threads",  "workers",       "heap bytes",
                                         "mappings", "resident bytes"};

static _Atomic int64_t open_handles;

static void count_handle(size_t slot, hc_handle_kind kind) {
    (void)slot;
    open_handles += kind == HC_HANDLE_NONE ? -1 : 1;
}

void begin_census(void) {
    static const hc_observer observer = {.handle_changed = count_handle};
    hc_observe(HC_CHECKER, &observer);
}

static int64_t count_device_bytes(void) {
    size_t bytes = 0;
    for (int device = 0; device < HC_MAX_DEVICES; device++) bytes += hc_budget_used(device);
    return (int64_t)bytes;
}

/* Gives the start of a file, which is empty if the file has gone. */
static void read_start(const char *path, char text[64]) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, 63);
    text[HC_MAX(length, 0)] = 0;
    if (fd >= 0) close(fd);
}

static bool is_worker(const char *thread) {
    char path[320], name[64];
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread);
    read_start(path, name);
    return strcmp(name, "hc-stream\n") == 0 || strcmp(name, "hc-watch\n") == 0 ||
           strcmp(name, "hc-callback\n") == 0 || strcmp(name, "hc-compute\n") == 0;
}

/* With a test, only the entries that pass it. */
static int64_t count_entries(const char *path, bool (*test)(const char *name)) {
    DIR *folder = opendir(path);
    if (!folder) abort();
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += *entry->d_name != '.' && (!test || test(entry->d_name));
    closedir(folder);
    return count;
}

static bool is_not_worker(const char *thread) {
    return !is_worker(thread);
}

static int64_t count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) abort();
    int64_t count = 0;
    for (int c; (c = getc_unlocked(maps)) != EOF;) count += c == '\n';
    fclose(maps);
    return count;
}

static int64_t count_resident_bytes(void) {
    char sizes[64], *resident;
    read_start("/proc/self/statm", sizes);
    strtoll(sizes, &resident, 10);
    return strtoll(resident, NULL, 10) * getpagesize();
}

/* A sanitizer has a heap of its own. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static int64_t count_heap_bytes(void) {
    if (__sanitizer_get_current_allocated_bytes)
        return (int64_t)__sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

int64_t read_gauge(gauge g) {
    switch (g) {
    case HANDLES: return open_handles;
    case DEVICE_BYTES: return count_device_bytes();
    case DESCRIPTORS: return count_entries("/proc/self/fd", NULL);
    case THREADS: return count_entries("/proc/self/task", is_not_worker);
    case WORKERS: return count_entries("/proc/self/task", is_worker);
    case HEAP_BYTES: return count_heap_bytes();
    case MAPPINGS: return count_mappings();
    default: return count_resident_bytes();
    }
}

census take_census(void) {
    census now;
    for (gauge g = 0; g < EXACT_GAUGES; g++) now.counts[g] = read_gauge(g);
    return now;
}

const char *find_excess(const census *before, int patience_seconds) {
    int64_t deadline = hc_now() + patience_seconds * HC_SECOND;
    for (gauge g = 0; g < EXACT_GAUGES; g++) {
        for (useconds_t nap = 50; read_gauge(g) > before->counts[g]; nap = HC_MIN(2 * nap, 20000)) {
            if (hc_now() >= deadline) return gauge_names[g];
            usleep(nap);
        }
    }
    return NULL;
}
