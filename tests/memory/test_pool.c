#include "hostcann/pool.h"
#include "support.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

static hcPool pool;

static int set_up_pool(void **state) {
    return set_up(state) || hcPoolCreate(&pool);
}

static int tear_down_pool(void **state) {
    return hcPoolDestroy(pool) || tear_down(state);
}

static hcBlock take(size_t size, aclrtStream stream) {
    hcBlock taken;
    OK(hcPoolAlloc(pool, size, stream, &taken));
    return taken;
}

static char *take_and_release(size_t size, aclrtStream stream) {
    hcBlock taken = take(size, stream);
    char *address = hcBlockAddress(taken);
    OK(hcBlockRelease(taken, stream));
    return address;
}

static hcPoolStats stats(void) {
    hcPoolStats now;
    OK(hcPoolGetStats(pool, &now));
    return now;
}

TEST(counts_and_versions) {
    aclrtStream a = new_stream(), b = new_stream();
    hcBlock first = take(1000, a);
    hcBlockInfo info, next;
    size_t count;
    FAILS(hcBlockRelease(first, b), ACL_ERROR_RT_PARAM_INVALID, "no use");
    OK(hcBlockRetain(first, a));
    OK(hcBlockGetInfo(first, &info));
    OK(hcBlockGetCount(first, b, &count));
    assert_true(info.size == 1000 && info.birthStream == a && info.useCount == 2 && count == 0);
    char *address = hcBlockAddress(first);
    FAILS(aclrtMemset(address, 2000, 0, 1025), ACL_ERROR_RT_PARAM_INVALID, "pool block");
    FAILS(aclrtFree(address), ACL_ERROR_RT_PARAM_INVALID, "hcBlockRelease");
    OK(hcBlockRelease(first, a));
    OK(hcBlockRelease(first, a));
    FAILS(aclrtMemset(address, 1, 0, 1), ACL_ERROR_RT_PARAM_INVALID, "released");
    hcBlock second = take(1000, a);
    OK(hcBlockGetInfo(second, &next));
    assert_true(hcBlockAddress(second) == address && next.version > info.version);
    FAILS(hcBlockRetain(first, a), ACL_ERROR_RT_INVALID_HANDLE, "block");
    assert_null(hcBlockAddress(first));
}

TEST(only_order_after_the_release_allows_reuse) {
    aclrtStream a = new_stream(), b = new_stream(), c = new_stream(), d = new_stream();
    gate *g = block(a);
    hcBlock first = take(512, a);
    char *address = hcBlockAddress(first);
    follow(b, a);
    OK(hcBlockRelease(first, a));
    assert_ptr_not_equal(hcBlockAddress(take(512, b)), address);
    follow(b, a);
    follow(c, b);
    assert_ptr_equal(take_and_release(512, c), address);
    assert_ptr_equal(take_and_release(512, c), address);
    assert_ptr_not_equal(hcBlockAddress(take(512, d)), address);
    open_gate(g);
    OK(on_thread(aclrtSynchronizeStream, c, true));
    assert_ptr_equal(hcBlockAddress(take(512, d)), address);
    hcPoolStats now = stats();
    assert_true(now.fresh == 3 && now.borrowed == 1 && now.reusedByBirth == 1 &&
                now.reusedAfterSync == 1);
}

TEST(value_waits_and_callbacks_carry_order) {
    aclrtStream a = new_stream(), b = new_stream();
    atomic_int calls = 0;
    void *word = new_device(8);
    char *address = take_and_release(512, a);
    OK(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, b));
    OK(aclrtValueWrite(word, 1, 0, a));
    OK(aclrtSynchronizeStream(b));
    assert_ptr_equal(take_and_release(512, b), address);
    OK(aclrtLaunchHostFunc(b, count_call, &calls));
    while (!calls) usleep(100);
    assert_ptr_equal(take_and_release(512, a), address);
}

TEST(blocks_split_merge_shrink_and_trim) {
    aclrtStream a = new_stream(), b = new_stream();
    size_t start = free_memory();
    char *base = take_and_release(4 * MIB, a);
    hcBlock parts[4];
    for (size_t i = 0; i < 4; i++)
        assert_ptr_equal(hcBlockAddress(parts[i] = take(MIB, a)), base + i * MIB);
    for (size_t i = 0; i < 4; i++) OK(hcBlockRelease(parts[i], a));
    hcBlock whole = take(5 * MIB, a);
    assert_ptr_equal(hcBlockAddress(whole), base);
    assert_int_equal(start - free_memory(), 5 * MIB);

    FAILS(hcBlockShrink(whole, 6 * MIB), ACL_ERROR_RT_PARAM_INVALID, "cannot shrink");
    OK(hcBlockShrink(whole, MIB));
    assert_ptr_equal(take_and_release(MIB, b), base + 5 * MIB);
    assert_ptr_equal(take_and_release(MIB, a), base + MIB);
    OK(hcPoolTrim(pool, 0));
    assert_int_equal(start - free_memory(), MIB);
    assert_true(stats().inUse == MIB && stats().reserved == MIB && stats().peakReserved == 6 * MIB);
}

TEST(exhaustion_gives_back_the_cache_without_waiting) {
    aclrtStream a = new_stream(), b = new_stream();
    size_t most = free_memory() / 4 * 3;
    char *result = new_pinned(1);
    hcBlock first = take(most, a), refused;
    OK(aclrtMemset(hcBlockAddress(first), 1, 7, 1));
    gate *g = block(a);
    copy(result, hcBlockAddress(first), 1, a);
    OK(hcBlockRelease(first, a));
    OK(aclrtMemset(hcBlockAddress(take(most, b)), 1, 9, 1));
    FAILS(hcPoolAlloc(pool, most, b, &refused), 207001, "out of memory");
    FAILS(hcPoolAlloc(pool, SIZE_MAX, b, &refused), 207001, "more than");
    open_gate(g);
    OK(aclrtSynchronizeStream(a));
    assert_int_equal(*result, 7);
}

TEST(memory_used_under_capture_lasts_as_long_as_the_graph) {
    aclrtStream stream = new_stream();
    aclmdlRI graph;
    hcBlock before = take(512, stream);
    char *first = hcBlockAddress(before);
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    fill(first, 1, 512, stream);
    char *second = take_and_release(512, stream);
    OK(aclmdlRICaptureEnd(stream, &graph));
    OK(hcBlockRelease(before, stream));
    OK(aclmdlRIExecuteAsync(graph, stream));
    OK(aclrtSynchronizeStream(stream));
    char *third = hcBlockAddress(take(512, stream));
    assert_true(third != first && third != second);
    OK(aclmdlRIDestroy(graph));
    assert_ptr_equal(hcBlockAddress(take(1024, stream)), first);
}

TEST(a_destroyed_pool_leaves_queued_work_its_memory) {
    char *result = new_pinned(1);
    hcBlock taken = take(MIB, NULL);
    gate *g = block(NULL);
    fill(hcBlockAddress(taken), 3, MIB, NULL);
    copy(result, hcBlockAddress(taken), 1, NULL);
    OK(hcPoolDestroy(pool));
    FAILS(hcBlockRelease(taken, NULL), ACL_ERROR_RT_INVALID_HANDLE, "block");
    FAILS(hcPoolAlloc(pool, 1, NULL, &taken), ACL_ERROR_RT_INVALID_HANDLE, "pool");
    open_gate(g);
    OK(aclrtSynchronizeStream(NULL));
    assert_int_equal(*result, 3);
    OK(hcPoolCreate(&pool));
}

TEST(free_blocks_are_poisoned_once_their_work_is_over) {
#ifdef __SANITIZE_ADDRESS__
    hcBlock taken = take(512, NULL);
    char *address = hcBlockAddress(taken);
    gate *g = block(NULL);
    fill(address, 1, 512, NULL);
    OK(hcBlockRelease(taken, NULL));
    open_gate(g);
    OK(aclrtSynchronizeStream(NULL));
    assert_true(__asan_address_is_poisoned(address));
    assert_false(__asan_address_is_poisoned(hcBlockAddress(take(512, NULL))));
#else
    skip();
#endif
}

#define POOL_CASE(name) cmocka_unit_test_setup_teardown(name, set_up_pool, tear_down_pool)

SUITE(POOL_CASE(counts_and_versions), POOL_CASE(only_order_after_the_release_allows_reuse),
      POOL_CASE(value_waits_and_callbacks_carry_order),
      POOL_CASE(blocks_split_merge_shrink_and_trim),
      POOL_CASE(exhaustion_gives_back_the_cache_without_waiting),
      POOL_CASE(memory_used_under_capture_lasts_as_long_as_the_graph),
      POOL_CASE(a_destroyed_pool_leaves_queued_work_its_memory),
      POOL_CASE(free_blocks_are_poisoned_once_their_work_is_over))
