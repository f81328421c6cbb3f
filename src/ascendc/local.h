/* A core's own memories.
 *
 * Under the checker, each byte has a tag, which is 0 if its value is defined. Kernels often compute
 * on padding, so reading an undefined byte only passes a tag on to the result. The tag names the
 * call that first read it, and is reported if it reaches global memory or a scalar. */
#pragma once

#include "ascendc/core.h"

typedef uint8_t hc_tag;

/* Of all the memories together. */
size_t hc_local_size(void);
size_t hc_local_shadow_size(void);

/* These stop the core if the bytes are outside the memory. A write leaves its bytes defined, so
 * take the tags of what it may overlap first. */
const char *hc_local_read(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size);
char *hc_local_write(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size);
/* Neither a read nor a write. */
char *hc_local_reach(hc_core *core, const hc_asc_tensor *tensor, int64_t offset, size_t size);
void hc_local_require_aligned(hc_core *core, const hc_asc_tensor *tensor, size_t alignment);
/* Within local memory, with the tags. */
void hc_local_move(hc_core *core, const hc_asc_tensor *to, int64_t to_offset,
                   const hc_asc_tensor *from, int64_t from_offset, size_t size);

/* The first that is not 0, if any. Without the checker these do nothing. */
hc_tag hc_tag_get(hc_core *core, const char *bytes, size_t size);
void hc_tag_set(hc_core *core, const char *bytes, size_t size, hc_tag tag);
/* The current call is where the value of these bytes matters. */
void hc_tag_check(hc_core *core, const char *bytes, size_t size);
