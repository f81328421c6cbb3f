/* A copy of all of a device's live memory. */
#pragma once

#include "runtime/thread.h"

typedef struct hc_snapshot hc_snapshot;

/* An hc_object, with nothing saved yet. */
hc_snapshot *hc_snapshot_create(int device);
/* Both wait for the device, and stop every device meanwhile. On failure, it keeps what it had. */
hc_status hc_snapshot_update(hc_snapshot *snapshot, const hc_thread *thread);
hc_status hc_snapshot_restore(hc_snapshot *snapshot, const hc_thread *thread);
