/* Which of a user's processes have a device open, and how much of its memory each has taken.
 *
 * A process keeps its own figures in an anonymous file, which others find through /proc. So nothing
 * is left behind however it ends, and the kernel decides who may look. */
#pragma once

#include "base/alloc.h"

/* ---- This process. Devices go by their visible numbers. ---- */

/* The first use makes the file. Without one, the process only goes unseen. */
void hc_census_set_open(int device, bool is_open);
/* It never sleeps. */
void hc_census_set_used(int device, size_t bytes);

/* ---- All of them. Devices go by their physical numbers. ---- */

typedef struct hc_census_entry {
    int device, pid;
    char name[16]; /* of the process, as one printable word */
    size_t used;
} hc_census_entry;

typedef HC_VECTOR(hc_census_entry) hc_census;

/* Free its items, even after a failure. */
hc_status hc_census_take(hc_census *census);
size_t hc_census_used(const hc_census *census, int device);
