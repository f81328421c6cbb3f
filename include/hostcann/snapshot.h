/* Saving and restoring all of a device's memory. In libhostcann.so.
 *
 * A snapshot has every thread's allocations, pool blocks and mapped virtual memory, in host memory.
 * Any number may exist. Each call but the last first waits for the device's queued work. */
#ifndef HOSTCANN_SNAPSHOT_H
#define HOSTCANN_SNAPSHOT_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hcSnapshotObject *hcSnapshot;

/* Saves the current device. The snapshot stays with that device. */
aclError hcSnapshotCreate(hcSnapshot *snapshot);
/* Saves it anew. On failure, the snapshot keeps what it had. */
aclError hcSnapshotUpdate(hcSnapshot snapshot);
/* Leaves alone whatever has been allocated since, even at an address that was saved. */
aclError hcSnapshotRestore(hcSnapshot snapshot);
aclError hcSnapshotDestroy(hcSnapshot snapshot);

#ifdef __cplusplus
}
#endif
#endif
