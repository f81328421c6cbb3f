/* The checker's face to the rest of the library. docs/checking.md says what it finds, and
 * docs/architecture.md how. */
#pragma once

#include "base/status.h"

/* Every process calls these as the library loads, the first before it reads any setting. */
void hc_check_restore_variables(void);
void hc_check_attach(void);

/* The others may only be called if this is set. */
extern bool hc_is_checking;

/* An allocator's heap, or something that is cut from one. */
typedef enum hc_part_kind {
    HC_HEAP,
    HC_MARKED_REGION,
    HC_POOL_BLOCK,
    HC_TENSOR_BLOCK, /* of torch_npu's caching allocator */
} hc_part_kind;

void hc_check_mark(hc_part_kind kind, const void *address, size_t size);
void hc_check_unmark(hc_part_kind kind, const void *address);
/* Tells `hostcann fault-sweep` that this run has had its fault. */
void hc_check_note_fault(void);
