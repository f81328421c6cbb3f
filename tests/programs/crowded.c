/* Programs that hold more than the checker has mappings for. Each has one bug, unless it is given a
 * third argument. Usage: crowded CASE COUNT [fixed] */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "acl/acl.h"

#define MUST(call)                                                                                 \
    do {                                                                                           \
        if ((call) != 0) fprintf(stderr, "%s: %s\n", #call, aclGetRecentErrMsg()), exit(3);        \
    } while (0)

static aclrtStream first, second;
static char *device;
static size_t count;
static bool is_fixed;

static void upload(const void *host) {
    MUST(aclrtMemcpyAsync(device, 8, host, 8, ACL_MEMCPY_HOST_TO_DEVICE, first));
}

static void wait_if_fixed(void) {
    if (is_fixed) MUST(aclrtSynchronizeStream(first));
}

/* The race is with the oldest access of all. */
static void device_buffers(void) {
    void **held = calloc(count, sizeof *held);
    for (size_t i = 0; i < count; i++) {
        MUST(aclrtMalloc(&held[i], 64, ACL_MEM_MALLOC_HUGE_FIRST));
        MUST(aclrtMemsetAsync(held[i], 64, 0, 64, first));
    }
    wait_if_fixed();
    MUST(aclrtMemsetAsync(held[0], 64, 1, 64, second));
    MUST(aclrtSynchronizeDevice());
    for (size_t i = 0; i < count; i++) MUST(aclrtFree(held[i]));
    free(held);
}

/* Every seventh is written and read back, which takes more pages than stay mapped. */
static void pinned_buffers(void) {
    size_t **held = calloc(count, sizeof *held), copy;
    for (size_t i = 0; i < count; i++) MUST(aclrtMallocHost((void **)&held[i], 64));
    for (size_t i = 0; i < count; i += 7) *held[i] = i;
    for (size_t i = 0; i < count; i += 7) {
        MUST(aclrtMemcpy(&copy, 8, held[i], 8, ACL_MEMCPY_HOST_TO_HOST));
        MUST(copy != i || *held[i] != i);
    }

    volatile size_t *last = held[count - 1];
    upload(held[count - 1]);
    last[1] = last[0]; /* beside what the copy reads */
    wait_if_fixed();
    last[0] = 1;
    MUST(aclrtSynchronizeStream(first));
    for (size_t i = 0; i < count; i++) MUST(aclrtFreeHost(held[i]));
    free(held);
}

/* Guards on every other page of one buffer. */
static void pinned_pages(void) {
    size_t stride = 2 * (size_t)getpagesize();
    char *host;
    MUST(aclrtMallocHost((void **)&host, count * stride));
    for (size_t i = 0; i < count; i++) upload(host + i * stride);
    wait_if_fixed();
    *(volatile char *)&host[(count - 1) * stride] = 1;
    MUST(aclrtSynchronizeStream(first));
    MUST(aclrtFreeHost(host));
}

/* Accesses to one buffer, none of which covers another. */
static void device_bytes(void) {
    char *buffer;
    MUST(aclrtMalloc((void **)&buffer, count, ACL_MEM_MALLOC_HUGE_FIRST));
    for (size_t i = 0; i < count; i++) MUST(aclrtMemsetAsync(buffer + i, 1, 0, 1, first));
    wait_if_fixed();
    MUST(aclrtMemsetAsync(buffer, 1, 1, 1, second));
    MUST(aclrtSynchronizeDevice());
    MUST(aclrtFree(buffer));
}

/* The program itself takes every mapping, so that a guard cannot be set. */
static void own_mappings(void) {
    size_t page = (size_t)getpagesize();
    char *host;
    MUST(aclrtMallocHost((void **)&host, 3 * page));
    upload(host);
    MUST(aclrtSynchronizeStream(first));

    char *all = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count && mprotect(all + i * page, page, PROT_READ) == 0;) i += 2;
    upload(host + page);
    munmap(all, count * page);
    MUST(aclrtSynchronizeStream(first));
    MUST(aclrtFreeHost(host));
}

int main(int argc, char **argv) {
    count = strtoul(argv[2], NULL, 10);
    is_fixed = argc > 3;
    MUST(aclrtSetDevice(0));
    MUST(aclrtCreateStream(&first));
    MUST(aclrtCreateStream(&second));
    MUST(aclrtMalloc((void **)&device, 64, ACL_MEM_MALLOC_HUGE_FIRST));

    if (strcmp(argv[1], "device_buffers") == 0) device_buffers();
    if (strcmp(argv[1], "pinned_buffers") == 0) pinned_buffers();
    if (strcmp(argv[1], "pinned_pages") == 0) pinned_pages();
    if (strcmp(argv[1], "device_bytes") == 0) device_bytes();
    if (strcmp(argv[1], "own_mappings") == 0) own_mappings();

    MUST(aclrtFree(device));
    MUST(aclrtDestroyStream(first));
    MUST(aclrtDestroyStream(second));
    return aclrtResetDevice(0);
}
