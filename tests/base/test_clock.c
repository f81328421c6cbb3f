/* Clocks that share their nodes agree with plain arrays of counts. */
#include "base/clock.h"
#include "support.h"

enum { COUNT = 600, STEPS = 6000 }; /* enough slots for a tree of four levels */

static hc_timeline timelines[COUNT];
static uint64_t known[COUNT][COUNT];

static void learn_plainly(size_t learner, size_t teacher) {
    known[teacher][teacher] = timelines[teacher].now;
    for (size_t i = 0; i < COUNT; i++)
        known[learner][i] = HC_MAX(known[learner][i], known[teacher][i]);
}

static void expect_agreement(size_t index) {
    hc_moment moment = hc_timeline_moment(&timelines[index]);
    for (size_t i = 0; i < COUNT; i++)
        if (i != index)
            assert_int_equal(hc_moment_count(&moment, timelines[i].slot), known[index][i]);
    hc_moment_drop(&moment);
}

TEST(deep_clocks_agree_with_arrays) {
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(hc_timeline_init(&timelines[i]), HC_OK);

    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t reach = 2 + step * (COUNT - 2) / STEPS; /* low trees meet high ones */
        size_t learner = random_below(&seed, reach), teacher = random_below(&seed, reach);
        if (learner == teacher) continue;

        hc_timeline_tick(&timelines[teacher]);
        learn_plainly(learner, teacher);
        assert_int_equal(hc_timeline_follow(&timelines[learner], &timelines[teacher]), HC_OK);
        expect_agreement(learner);
    }

    hc_moment moment = hc_timeline_moment(&timelines[0]);
    hc_timeline_witness(&timelines[1], &moment);
    hc_moment_drop(&moment);
    for (size_t i = 1; i < COUNT; i++) {
        assert_true(hc_stamp_witnessed((hc_stamp){timelines[i].slot, known[0][i]}));
        assert_false(hc_stamp_witnessed((hc_stamp){timelines[i].slot, known[0][i] + 1}));
    }
}

SUITE(CASE(deep_clocks_agree_with_arrays))
