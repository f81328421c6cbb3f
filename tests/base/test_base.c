#include "base/alloc.h"
#include "base/clock.h"
#include "base/handle.h"
#include "ops/tensor.h"
#include "support.h"

TEST(clocks_agree_with_a_dense_matrix) {
    enum { COUNT = 24, SAVED = 8 };
    hc_timeline lines[COUNT];
    hc_moment saved[SAVED] = {0};
    /* known[i][j]: the last marked step of j that i is ordered after. */
    uint64_t known[COUNT][COUNT] = {0}, saved_known[SAVED][COUNT] = {0}, marked[COUNT] = {0},
             seed = 1;
    for (int i = 0; i < COUNT; i++) OK(hc_timeline_init(&lines[i]));
    for (int step = 0; step < 20000; step++) {
        uint32_t i = random_below(&seed, COUNT), s = random_below(&seed, SAVED),
                 action = random_below(&seed, 8);
        if (action == 0) known[i][i] = marked[i] = hc_timeline_tick(&lines[i]).count;
        if (action >= 1 && action <= 3) {
            hc_moment_drop(&saved[s]);
            saved[s] = hc_timeline_moment(&lines[i]);
            memcpy(saved_known[s], known[i], sizeof known[i]);
        }
        if (action > 3) {
            OK(hc_timeline_learn(&lines[i], &saved[s]));
            for (int j = 0; j < COUNT; j++) known[i][j] = HC_MAX(known[i][j], saved_known[s][j]);
        }
        for (int j = 0; j < COUNT; j++)
            assert_int_equal(hc_timeline_knows(&lines[i], (hc_stamp){lines[j].slot, marked[j]}),
                             known[i][j] == marked[j]);
    }
    for (int s = 0; s < SAVED; s++) hc_moment_drop(&saved[s]);
    for (int i = 0; i < COUNT; i++) hc_timeline_end(&lines[i]);
}

TEST(a_reused_slot_keeps_counting) {
    hc_timeline first, second, watcher;
    OK(hc_timeline_init(&watcher));
    OK(hc_timeline_init(&first));
    hc_timeline_tick(&first);
    OK(hc_timeline_follow(&watcher, &first));
    hc_timeline_end(&first);
    OK(hc_timeline_init(&second));
    for (int older = 0; older < 64 && second.slot != first.slot; older++) { /* they go first */
        hc_timeline_end(&second);
        OK(hc_timeline_init(&second));
    }
    assert_int_equal(second.slot, first.slot);
    assert_false(hc_timeline_knows(&watcher, hc_timeline_tick(&second)));
    hc_timeline_end(&second);
    hc_timeline_end(&watcher);
}

static int destroyed;

static void note_destruction(void *self) {
    destroyed++;
    hc_free(self);
}

TEST(handles_outlive_nothing_and_pins_outlive_handles) {
    void *handle, *successor;
    uint64_t seed = 2;
    OK(hc_handle_open(HC_HANDLE_POOL, hc_object_create(sizeof(hc_object), note_destruction),
                      &handle));
    assert_null(hc_handle_pin(HC_HANDLE_EVENT, handle));
    assert_non_null(hc_handle_pin(HC_HANDLE_POOL, handle));
    assert_true(hc_handle_close(HC_HANDLE_POOL, handle));
    assert_false(hc_handle_close(HC_HANDLE_POOL, handle));
    assert_int_equal(destroyed, 0);
    hc_handle_unpin(handle);
    assert_int_equal(destroyed, 1);

    OK(hc_handle_open(HC_HANDLE_POOL, hc_object_create(sizeof(hc_object), note_destruction),
                      &successor));
    assert_null(hc_handle_pin(HC_HANDLE_POOL, handle));
    for (int i = 0; i < 10000; i++) {
        uintptr_t damaged = (uintptr_t)successor ^ (uintptr_t)1 << random_below(&seed, 64);
        assert_null(hc_handle_pin(HC_HANDLE_POOL, (void *)damaged));
    }
    assert_true(hc_handle_close(HC_HANDLE_POOL, successor));
}

static int64_t offset_of(const hc_tensor *t, int64_t position) {
    int64_t offset = 0;
    for (int d = t->rank; d-- > 0; position /= t->dims[d])
        offset += position % t->dims[d] * t->strides[d];
    return offset;
}

TEST(a_reshaped_view_visits_the_same_elements) {
    uint64_t seed = 3;
    int viewed = 0;
    for (int round = 0; round < 5000; round++) {
        int64_t from[4] = {1, 1, 1, 1}, to[4] = {1, 1, 1, 1};
        for (int factor = 0; factor < 4; factor++) {
            int64_t size = 1 + random_below(&seed, 4);
            from[random_below(&seed, 4)] *= size;
            to[random_below(&seed, 4)] *= size;
        }
        hc_tensor t = hc_dense(ACL_FLOAT, 4, from), view;
        t.strides[random_below(&seed, 4)] *= random_below(&seed, 3);
        if (round % 2)
            t = hc_view_swap(&t, (int)random_below(&seed, 4), (int)random_below(&seed, 4));
        bool possible = hc_view_reshape(&t, 4, to, &view);
        assert_true(possible || !hc_is_dense(&t));
        for (int64_t i = 0; possible && i < hc_elements(&t); i++)
            assert_int_equal(offset_of(&view, i), offset_of(&t, i));
        viewed += possible && !hc_is_dense(&t);
    }
    assert_true(viewed > 100);
}

SUITE(CASE(clocks_agree_with_a_dense_matrix), CASE(a_reused_slot_keeps_counting),
      CASE(handles_outlive_nothing_and_pins_outlive_handles),
      CASE(a_reshaped_view_visits_the_same_elements))
