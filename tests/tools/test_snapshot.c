#include "base/alloc.h"
#include "hostcann/pool.h"
#include "hostcann/snapshot.h"
#include "support.h"

static void set(void *memory, int value) {
    OK(aclrtMemset(memory, 1, value, 1));
}

static aclError allocate(void *result) {
    return aclrtMalloc(result, 64, ACL_MEM_MALLOC_HUGE_FIRST);
}

TEST(versions_hold_every_kind_of_memory) {
    aclrtPhysicalMemProp prop = {.memAttr = ACL_HBM_MEM_HUGE,
                                 .location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
    aclrtDrvMemHandle physical;
    hcPool pool;
    hcBlock pooled;
    hcSnapshot versions[3];
    void *places[4] = {new_device(3 * MIB)}, *pinned = new_pinned(1);
    OK(on_thread(allocate, &places[1], true));
    OK(hcPoolCreate(&pool));
    OK(hcPoolAlloc(pool, 100, NULL, &pooled));
    places[2] = hcBlockAddress(pooled);
    OK(aclrtReserveMemAddress(&places[3], 2 * MIB, 0, NULL, 1));
    OK(aclrtMallocPhysical(&physical, 2 * MIB, &prop, 0));
    OK(aclrtMapMem(places[3], 2 * MIB, 0, physical, 0));

    aclrtStream stream = new_stream();
    for (int v = 0; v < 3; v++) {
        for (int p = 0; p < 4; p++) fill(places[p], 10 * v + p, 1, stream);
        OK(hcSnapshotCreate(&versions[v]));
    }
    set(pinned, 9);
    for (int v = 0; v < 3; v++) {
        fill(places[0], 99, 3 * MIB, stream);
        OK(hcSnapshotRestore(versions[v]));
        for (int p = 0; p < 4; p++) assert_int_equal(peek(places[p]), 10 * v + p);
        OK(hcSnapshotDestroy(versions[v]));
    }
    assert_int_equal(peek(pinned), 9);
    FAILS(hcSnapshotRestore(versions[0]), ACL_ERROR_RT_INVALID_HANDLE, "snapshot");
    OK(aclrtUnmapMem(places[3]));
    OK(aclrtFreePhysical(physical));
    OK(aclrtReleaseMemAddress(places[3]));
    OK(hcPoolDestroy(pool));
    OK(aclrtFree(places[1]));
}

TEST(a_reused_address_is_left_alone) {
    hcPool pool;
    hcBlock pooled;
    hcSnapshot snapshot;
    void *before, *after;
    OK(allocate(&before));
    OK(hcPoolCreate(&pool));
    OK(hcPoolAlloc(pool, 100, NULL, &pooled));
    void *in_pool = hcBlockAddress(pooled);
    set(before, 1);
    set(in_pool, 1);
    OK(hcSnapshotCreate(&snapshot));
    OK(aclrtFree(before));
    OK(allocate(&after));
    OK(hcBlockRelease(pooled, NULL));
    OK(hcPoolAlloc(pool, 100, NULL, &pooled));
    assert_true(before == after && in_pool == hcBlockAddress(pooled));
    set(after, 2);
    set(in_pool, 2);
    OK(hcSnapshotRestore(snapshot));
    assert_true(peek(after) == 2 && peek(in_pool) == 2);
    OK(hcSnapshotDestroy(snapshot));
    OK(hcPoolDestroy(pool));
    OK(aclrtFree(after));
}

TEST(a_failed_update_keeps_the_earlier_state) {
    void *first = new_device(64), *second = new_device(64);
    hcSnapshot snapshot;
    OK(hcSnapshotCreate(&snapshot));
    uint64_t failing = 0;
    for (aclError status = ACL_ERROR_BAD_ALLOC; status != ACL_SUCCESS;) {
        set(first, 5);
        set(second, 5);
        failing++;
        hc_alloc_watch(failing, failing);
        status = hcSnapshotUpdate(snapshot);
        hc_alloc_unwatch();
        set(first, 6);
        OK(hcSnapshotRestore(snapshot));
        assert_true(peek(first) == (status ? 0 : 5) && peek(second) == peek(first));
    }
    assert_true(failing > 3);
    OK(hcSnapshotDestroy(snapshot));
}

SUITE(CASE(versions_hold_every_kind_of_memory), CASE(a_reused_address_is_left_alone),
      CASE(a_failed_update_keeps_the_earlier_state))
