/* A program of kernels that each take three arrays of floats and a switch. It launches those that its
 * arguments name after the first, or all of them, and prints how each ends. */
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "acl/acl.h"
#include "kernel_operator.h"

using namespace AscendC;

constexpr int COUNT = 256, BYTES = COUNT * sizeof(float); /* of each array */

struct Arrays {
    GlobalTensor<float> x, y, z;

    Arrays(GM_ADDR first, GM_ADDR second, GM_ADDR third) {
        x.SetGlobalBuffer((float *)first);
        y.SetGlobalBuffer((float *)second);
        z.SetGlobalBuffer((float *)third);
    }
};

struct Entry {
    const char *name;
    void (*launch)(uint8_t *x, uint8_t *y, uint8_t *z, int chosen);
    Entry *next;
    static inline Entry *first;

    Entry(const char *title, decltype(launch) function) : name(title), launch(function), next(first) {
        first = this;
    }
};

#define KERNEL(name, blocks)                                                                       \
    __global__ __aicore__ void name(GM_ADDR x, GM_ADDR y, GM_ADDR z, int chosen);                  \
    static Entry name##_entry(#name, [](uint8_t *x, uint8_t *y, uint8_t *z, int chosen) {          \
        name<<<blocks, nullptr, nullptr>>>(x, y, z, chosen);                                       \
    });                                                                                            \
    __global__ __aicore__ void name(GM_ADDR x, GM_ADDR y, GM_ADDR z, int chosen)

static void run(const Entry &entry, int chosen) {
    void *arrays[3];
    for (void *&array : arrays) {
        aclrtMalloc(&array, BYTES, ACL_MEM_MALLOC_HUGE_FIRST);
        if (&array != &arrays[2]) aclrtMemset(array, BYTES, 0, BYTES);
    }
    entry.launch((uint8_t *)arrays[0], (uint8_t *)arrays[1], (uint8_t *)arrays[2], chosen);
    aclError code = aclrtSynchronizeStream(nullptr);
    std::printf("%s %d %.*s\n", entry.name, code, code ? 300 : 0, code ? aclGetRecentErrMsg() : "");
    for (void *array : arrays) aclrtFree(array);
}

int main(int count, char **words) {
    aclrtSetDevice(0);
    for (const Entry *entry = Entry::first; entry; entry = entry->next) {
        bool is_wanted = count == 2;
        for (int i = 2; i < count; i++) is_wanted |= std::strcmp(words[i], entry->name) == 0;
        if (is_wanted) run(*entry, std::atoi(words[1]));
    }
    return aclrtResetDevice(0);
}
