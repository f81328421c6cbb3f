/* Tells AddressSanitizer about memory that we recycle. The symbols are weak, so this also works
 * when only the program, and not the library, was built with it. */
#pragma once

#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static inline void hc_poison(const void *start, size_t size) {
    if (__asan_poison_memory_region) __asan_poison_memory_region(start, size);
}

static inline void hc_unpoison(const void *start, size_t size) {
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(start, size);
}
