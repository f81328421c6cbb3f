/* Memory that other processes of the same user can open: a memfd, reached through /proc. It has
 * no name in any file system, so nothing outlives the processes that use it.
 *
 * Creating or opening gives a reference. A mapping outlives the share, and is the caller's to
 * unmap. Nothing here locks, or waits for another process. A lack of memory or descriptors fails
 * with HC_DEVICE_FULL. */
#pragma once

#include "base/object.h"
#include "base/status.h"

typedef enum hc_share_kind {
    HC_SHARE_MEMORY = 1,
    HC_SHARE_PHYSICAL,
    HC_SHARE_EVENT,
    HC_SHARE_RINGS
} hc_share_kind;

typedef struct hc_share {
    hc_object object;
    uint64_t id; /* names it to other processes, for as long as its creator keeps it */
    size_t size;
    int fd;
    struct hc_share_control *control;
} hc_share;

hc_status hc_share_create(hc_share_kind kind, size_t size, hc_share **share);
/* Fails with HC_BAD_ARGUMENT unless it is published, and HC_NO_PERMISSION unless it admits us. */
hc_status hc_share_open(hc_share_kind kind, uint64_t id, hc_share **share);
/* Maps a part over whatever is at *address, or anywhere if that is NULL. */
hc_status hc_share_map(const hc_share *share, size_t offset, size_t size, char **address);

/* These three are for shares that have not been published. */
hc_status hc_share_grow(hc_share *share, size_t more);
/* Gives back the pages of a part, which then reads as zero. */
void hc_share_discard(const hc_share *share, size_t offset, size_t size);
/* Fills a new share from a part of another. Long stretches that were never touched stay so. */
hc_status hc_share_copy(const hc_share *to, const hc_share *from, size_t offset);

void hc_share_publish(hc_share *share, bool admit_any_process);
/* These two are for the creating process. */
hc_status hc_share_admit(hc_share_kind kind, uint64_t id, const int32_t *pids, size_t count);
hc_status hc_share_withdraw(hc_share_kind kind, uint64_t id);

/* An id as text, in at most HC_SHARE_KEY_SIZE bytes. */
enum { HC_SHARE_KEY_SIZE = 26 };
void hc_share_format_key(uint64_t id, char *key);
hc_status hc_share_parse_key(const char *key, uint64_t *id);
