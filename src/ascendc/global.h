/* Global memory, as a kernel reaches it. */
#pragma once

#include "ascendc/core.h"

typedef enum hc_global_mode {
    HC_GLOBAL_READ,
    HC_GLOBAL_EITHER, /* a reference, which is taken for a read that needs no earlier write */
    HC_GLOBAL_WRITE,
    HC_GLOBAL_ATOMIC,
} hc_global_mode;

/* The window takes over the place. */
void hc_window_set(hc_window *window, hc_place place);

/* It stops the core if the bytes are outside the tensor's allocation, and may let other cores run.
 */
char *hc_global_use(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size,
                    hc_global_mode mode);
/* The bytes from an address to the end of what it points into, or 0. */
size_t hc_global_extent(hc_core *core, uintptr_t address);
/* Unless the function is Move, it combines elements of that type with what is there, atomically. */
void hc_global_write(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, const void *from,
                     size_t size, int32_t function, hc_dtype dtype);

/* As a launch ends: tells the tools what it touched, and lets go of what it found. */
void hc_global_conclude(hc_grid *grid);
