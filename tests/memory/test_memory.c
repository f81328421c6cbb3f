#include "support.h"

#define BAD ACL_ERROR_RT_PARAM_INVALID

TEST(bad_frees_are_named) {
    char *device = new_device(100), *pinned = new_pinned(100);
    int local;
    FAILS(aclrtFree(device + 32), BAD, "32 bytes inside");
    FAILS(aclrtFree(pinned), BAD, "aclrtFreeHost");
    FAILS(aclrtFreeHost(device), BAD, "aclrtFree frees");
    FAILS(aclrtFree(&local), BAD, "never allocated");
    FAILS(aclrtFree(NULL), ACL_ERROR_INVALID_PARAM, "NULL");
    OK(aclrtFree(device));
    FAILS(aclrtFree(device), BAD, "already freed");
    FAILS(aclrtMemset(device, 1, 0, 1), BAD, "freed");
}

TEST(capacity_is_accounted) {
    void *a, *b;
    size_t start = free_memory();
    FAILS(aclrtMalloc(&a, 0, 0), ACL_ERROR_INVALID_PARAM, "size is 0");
    FAILS(aclrtMalloc(&a, start, 0), 207001, "EL0004");
    FAILS(aclrtMalloc(&a, SIZE_MAX, 0), 207001, "EL0004");
    FAILS(aclrtMallocHost(&a, SIZE_MAX), 207001, "EL0004");
    OK(aclrtMalloc(&a, 33, 0));
    OK(aclrtMallocAlign32(&b, 33, 0));
    assert_int_equal(start - free_memory(), 96 + 64);
    OK(aclrtFree(a));
    OK(aclrtFree(b));
}

TEST(bad_copies_are_named) {
    char *device = new_device(64), host[256] = {0};
    FAILS(aclrtMemcpy(device, 8, host, 9, ACL_MEMCPY_HOST_TO_DEVICE), ACL_ERROR_INVALID_PARAM,
          "9 bytes do not fit");
    FAILS(aclrtMemcpy(device, 256, host, 97, ACL_MEMCPY_HOST_TO_DEVICE), BAD, "past the end");
    FAILS(aclrtMemcpyAsync(host, 256, device + 90, 7, ACL_MEMCPY_DEVICE_TO_HOST, NULL), BAD,
          "source");
    FAILS(aclrtMemcpy(host, 8, device, 8, ACL_MEMCPY_HOST_TO_DEVICE), BAD, "device memory");
    OK(aclrtMemcpy(host, 8, device, 8, ACL_MEMCPY_HOST_TO_HOST));
    FAILS(aclrtMemcpyAsync(host, 8, device, 8, ACL_MEMCPY_HOST_TO_HOST, NULL), BAD, "host memory");
    FAILS(aclrtMemcpy(device, 8, NULL, 8, ACL_MEMCPY_HOST_TO_DEVICE), BAD, "NULL");
    FAILS(aclrtMemcpy(device, 8, (void *)4096, 8, ACL_MEMCPY_HOST_TO_DEVICE), BAD,
          "not memory of this process");
    FAILS(aclrtMemcpy2d(device, 4, host, 8, 8, 2, ACL_MEMCPY_HOST_TO_DEVICE), BAD, "pitch");
    FAILS(aclrtMemcpy2d(device, SIZE_MAX / 2, host, 8, 8, 4, ACL_MEMCPY_HOST_TO_DEVICE), BAD,
          "overflow");
    OK(aclrtMemcpy(NULL, 0, NULL, 0, ACL_MEMCPY_HOST_TO_DEVICE));
}

TEST(pinned_memory_is_read_late_and_pageable_memory_early) {
    char *device = new_device(3), *pinned = new_pinned(1), pageable = 1, back[3];
    char *registered = calloc(1, 64);
    OK(aclrtHostRegisterV2(registered, 64, ACL_HOST_REG_PINNED));
    FAILS(aclrtHostRegisterV2(registered + 8, 8, ACL_HOST_REG_PINNED), BAD, "overlap");
    gate *g = block(NULL);
    copy(device, pinned, 1, NULL);
    copy(device + 1, &pageable, 1, NULL);
    copy(device + 2, registered, 1, NULL);
    *pinned = *registered = pageable = 2;
    open_gate(g);
    copy(back, device, 3, NULL);
    assert_memory_equal(back, "\2\1\2", 3);
    OK(aclrtHostUnregister(registered));
    free(registered);
}

TEST(a_free_neither_waits_nor_pulls_memory_from_queued_work) {
    char *source = new_device(4 * MIB), *result = new_pinned(1);
    gate *g = block(NULL);
    fill(source, 8, 4 * MIB, NULL);
    copy(result, source + 4 * MIB - 1, 1, NULL);
    OK(aclrtFree(source));
    char *next = new_device(4 * MIB);
    open_gate(g);
    OK(aclrtSynchronizeStream(NULL));
    assert_int_equal(*result, 8);
    assert_int_equal(peek(next), 0);
}

TEST(rows_and_batches) {
    char *device = new_device(16), text[] = "abcdefghi", back[7] = "";
    OK(aclrtMemcpy2dAsync(device, 4, text, 3, 2, 3, ACL_MEMCPY_HOST_TO_DEVICE, NULL));
    OK(aclrtSynchronizeStream(NULL));
    OK(aclrtMemcpy2d(back, 2, device, 4, 2, 3, ACL_MEMCPY_DEVICE_TO_HOST));
    assert_string_equal(back, "abdegh");

    void *to[] = {device + 12, back}, *from[] = {text + 8, device + 4};
    size_t room[] = {1, 1}, sizes[] = {1, 2}, starts[] = {0, 1}, failed;
    aclrtMemcpyBatchAttr attrs[] = {{.dstLoc.type = ACL_MEM_LOCATION_TYPE_DEVICE},
                                    {.srcLoc.type = ACL_MEM_LOCATION_TYPE_DEVICE}};
    FAILS(aclrtMemcpyBatch(to, room, from, sizes, 2, attrs, starts, 2, &failed),
          ACL_ERROR_INVALID_PARAM, "copy 1");
    assert_int_equal(failed, 1);
    assert_int_equal(peek(device + 12), 0);
    room[1] = 2;
    OK(aclrtMemcpyBatchAsync(to, room, from, sizes, 2, attrs, starts, 2, &failed, NULL));
    assert_true(failed == SIZE_MAX);
    assert_int_equal(peek(device + 12), 'i');
    assert_string_equal(back, "dedegh");
}

TEST(a_copy_is_whole_at_any_distance_within_a_page) {
    enum { PAGE = 4096, SIZE = 3 * PAGE + 5, ROOM = 4 * PAGE };
    uint8_t *device = new_device(2 * ROOM), given[SIZE], back[SIZE + 1];
    for (int i = 0; i < SIZE; i++) given[i] = (uint8_t)(1 + i % 251);
    copy(device, given, SIZE, NULL);

    for (int distance = 0; distance < 40; distance++) {
        uint8_t *target = device + ROOM + distance;
        fill(device + ROOM, 0, ROOM, NULL);
        copy(target, device, SIZE, NULL);
        copy(back, target, sizeof back, NULL);
        OK(aclrtSynchronizeStream(NULL));
        assert_memory_equal(back, given, SIZE);
        assert_int_equal(back[SIZE], 0);
    }
}

TEST(pointers_tell_where_they_are) {
    aclrtPtrAttributes found;
    const void *pointers[] = {(char *)new_pinned(9) + 8, (char *)new_device(9) + 8, &found};
    for (unsigned type = 0; type < 3; type++) {
        OK(aclrtPointerGetAttributes(pointers[type], &found));
        assert_int_equal(found.location.type, type);
    }
}

TEST(mappings_laid_end_to_end_are_one_range) {
    aclrtPhysicalMemProp prop = {.memAttr = ACL_HBM_MEM_HUGE,
                                 .location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
    aclrtDrvMemHandle first, second;
    size_t grain, start = free_memory();
    void *reserved;
    OK(aclrtMemGetAllocationGranularity(&prop, ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED, &grain));
    OK(aclrtReserveMemAddress(&reserved, 4 * start, 0, NULL, 1));
    char *base = reserved, *result = new_pinned(1);
    FAILS(aclrtMallocPhysical(&first, grain + 1, &prop, 0), BAD, "granularity");
    FAILS(aclrtMallocPhysical(&first, 2 * start, &prop, 0), 207001, "EL0004");
    OK(aclrtMallocPhysical(&first, grain, &prop, 0));
    OK(aclrtMallocPhysical(&second, grain, &prop, 0));
    assert_int_equal(start - free_memory(), 2 * grain);
    OK(aclrtMapMem(base, grain, 0, first, 0));
    FAILS(aclrtMemset(base + grain - 1, 2, 1, 2), BAD, "no memory mapped");
    FAILS(aclrtMapMem(base, grain, 0, second, 0), BAD, "mapped already");
    OK(aclrtMapMem(base + grain, grain, 0, second, 0));
    OK(aclrtMapMem(base + 3 * grain, grain, 0, second, 0));
    OK(aclrtMemset(base + grain - 1, 2, 6, 2));
    assert_int_equal(peek(base + 3 * grain), 6);

    gate *g = block(NULL);
    copy(result, base + grain - 1, 1, NULL);
    OK(aclrtFreePhysical(first));
    OK(aclrtFreePhysical(second));
    FAILS(aclrtReleaseMemAddress(base), BAD, "3 mappings");
    FAILS(aclrtUnmapMem(base + 1), BAD, "no mapping starts");
    OK(aclrtUnmapMem(base));
    OK(aclrtUnmapMem(base + grain));
    OK(aclrtUnmapMem(base + 3 * grain));
    OK(aclrtReleaseMemAddress(base));
    open_gate(g);
    OK(aclrtSynchronizeStream(NULL));
    assert_int_equal(*result, 6);
}

SUITE(CASE(bad_frees_are_named), CASE(capacity_is_accounted), CASE(bad_copies_are_named),
      CASE(pinned_memory_is_read_late_and_pageable_memory_early),
      CASE(a_free_neither_waits_nor_pulls_memory_from_queued_work), CASE(rows_and_batches),
      CASE(a_copy_is_whole_at_any_distance_within_a_page), CASE(pointers_tell_where_they_are),
      CASE(mappings_laid_end_to_end_are_one_range))
