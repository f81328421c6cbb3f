/* The blocks that an allocator cuts from an allocation. All of it is under the checker's lock.
 *
 * The host may release a block, and lend its bytes again, while tasks that use it are still queued.
 * So each task keeps the blocks that it named when it was submitted. */
#pragma once

#include "tools/check/check.h"
#include "tools/check/shadow.h"

typedef struct hc_block {
    hc_object object;
    hc_part_kind kind;
    const hc_shadow *shadow; /* only to tell blocks apart, since it may have ended */
    size_t low, size;
    hc_actor made_by, released_by; /* the second has no sequence until then */
    bool is_captured;              /* a graph uses it, and may go on doing so after its release */

    /* If it has these, what was in the bytes before it was made does not count. */
    bool has_own_contents;
    hc_contents contents;
} hc_block;

/* The payload of a shadow's `released`. */
typedef struct hc_released_block {
    hc_part_kind kind;
    size_t low, size;
    hc_actor made_by, released_by;
    bool is_captured;
} hc_released_block;

/* Such as "pool block". */
const char *hc_part_name(hc_part_kind kind);

/* It replaces any that it overlaps. */
void hc_blocks_add(hc_shadow *shadow, hc_part_kind kind, size_t offset, size_t size, hc_actor by);
void hc_blocks_release(hc_shadow *shadow, size_t offset, hc_actor by);
/* As if the range had never been cut up. */
void hc_blocks_forget(hc_shadow *shadow, size_t low, size_t high);
/* The live block that has the byte, or NULL. */
hc_block *hc_block_at(hc_shadow *shadow, size_t offset);

/* Whether every task that may have written to the block is known to have. */
bool hc_block_is_tracked(const hc_block *block);

/* The blocks of one task, sorted. It holds a reference to each. */
typedef HC_VECTOR(hc_block *) hc_block_list;

void hc_block_list_fill(hc_block_list *list, const hc_task *task);
/* NULL if the byte is in none. */
hc_block *hc_block_list_find(const hc_block_list *list, const hc_shadow *shadow, size_t offset);
/* Needs no lock. */
void hc_block_list_drop(hc_block_list *list);

/* Adds to a finding where the block was made, or with NULL, the allocation. */
void hc_finding_add_memory(json_t *finding, const hc_shadow *shadow, const hc_block *block);
/* Such as "byte 8 of a tensor's block". */
hc_text hc_byte_name(const hc_block *block, size_t offset);
