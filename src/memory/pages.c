#include "memory/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

size_t hc_page_size(void) {
    return (size_t)getpagesize();
}

char *hc_pages_map(size_t size, size_t alignment, bool usable) {
    if (size >= HC_HUGE_PAGE) alignment = HC_MAX(alignment, HC_HUGE_PAGE);
    size_t slack = alignment > hc_page_size() ? alignment : 0;
    int protection = usable ? PROT_READ | PROT_WRITE : PROT_NONE;
    char *raw =
        hc_alloc_refuses() ? MAP_FAILED : mmap(NULL, size + slack, protection, ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED) {
        hc_message_set("the host cannot map %zu bytes: %s", size, strerror(errno));
        return NULL;
    }
    size_t lead = slack ? hc_round_up((uintptr_t)raw, alignment) - (uintptr_t)raw : 0;
    if (lead) munmap(raw, lead);
    if (slack > lead) munmap(raw + lead + size, slack - lead);
    if (usable && size >= HC_HUGE_PAGE) madvise(raw + lead, size, MADV_HUGEPAGE);
    return raw + lead;
}

void hc_pages_unmap(char *start, size_t size) {
    munmap(start, size);
}

bool hc_pages_forbid(char *start, size_t size) {
    return mmap(start, size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void hc_pages_discard(char *start, size_t size) {
    size_t page = hc_page_size(), lead = hc_round_up((uintptr_t)start, page) - (uintptr_t)start;
    if (size >= lead + page) madvise(start + lead, (size - lead) / page * page, MADV_DONTNEED);
}

bool hc_pages_exist(const void *start, size_t size) {
    size_t lead = (uintptr_t)start % hc_page_size();
    return size <= PTRDIFF_MAX &&
           (msync((void *)((uintptr_t)start - lead), lead + size, MS_ASYNC) == 0 ||
            errno != ENOMEM);
}
