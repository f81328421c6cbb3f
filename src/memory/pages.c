#include "memory/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

size_t hc_page_size(void) {
    return (size_t)getpagesize();
}

static size_t bytes_to_boundary(const char *address, size_t alignment) {
    return hc_round_up((uintptr_t)address, alignment) - (uintptr_t)address;
}

char *hc_pages_map(size_t size, size_t alignment, bool usable) {
    if (size >= HC_HUGE_PAGE) alignment = HC_MAX(alignment, HC_HUGE_PAGE);

    /* Map more than is needed, and then cut off what lies before and after the aligned part. */
    size_t slack = alignment > hc_page_size() ? alignment : 0;
    int protection = usable ? PROT_READ | PROT_WRITE : PROT_NONE;
    char *raw =
        hc_alloc_refuses() ? MAP_FAILED : mmap(NULL, size + slack, protection, ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED) {
        int error = errno;
        bool is_limited = hc_host_limit(RLIMIT_AS) != SIZE_MAX;
        hc_message_set("the host cannot map %zu bytes: %s%s", size, strerror(error),
                       is_limited ? ". Address space is limited (ulimit -v)" : "");
        return NULL;
    }

    size_t before = slack ? bytes_to_boundary(raw, alignment) : 0, after = slack - before;
    char *start = raw + before;
    if (before) munmap(raw, before);
    if (after) munmap(start + size, after);

    if (usable && size >= HC_HUGE_PAGE) madvise(start, size, MADV_HUGEPAGE);
    return start;
}

void hc_pages_unmap(char *start, size_t size) {
    munmap(start, size);
}

bool hc_pages_forbid(char *start, size_t size) {
    return mmap(start, size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void hc_pages_discard(char *start, size_t size) {
    size_t page = hc_page_size(), before = bytes_to_boundary(start, page);
    if (size < before + page) return;
    size_t whole_pages = (size - before) / page;
    madvise(start + before, whole_pages * page, MADV_DONTNEED);
}

bool hc_pages_exist(const void *start, size_t size) {
    if (size > PTRDIFF_MAX) return false;

    /* This msync does nothing, except to fail with ENOMEM if there is a hole. */
    size_t into_page = (uintptr_t)start % hc_page_size();
    void *first_page = (void *)((uintptr_t)start - into_page);
    return msync(first_page, into_page + size, MS_ASYNC) == 0 || errno != ENOMEM;
}
