/* Address space from the operating system. These take no lock, and keep no record: the caller owns
 * what it maps, and unmaps it with the same size. */
#pragma once

#include "base/status.h"

#define HC_HUGE_PAGE ((size_t)2 << 20)

size_t hc_page_size(void);

/* Private zeroed pages, taken up only when touched. Large ranges get huge pages. Inaccessible
 * unless `usable`. NULL on failure, with the message set. */
char *hc_pages_map(size_t size, size_t alignment, bool usable);
void hc_pages_unmap(char *start, size_t size);
/* Replaces whatever is mapped there with inaccessible pages, unless mappings have run out. */
bool hc_pages_forbid(char *start, size_t size);
/* Gives back the whole pages inside the range. They stay usable, and read as zero. */
void hc_pages_discard(char *start, size_t size);
/* Whether the process has anything at all mapped throughout the range. */
bool hc_pages_exist(const void *start, size_t size);
