/* The checker's geometry, against bitmaps. */
#include "support.h"
#include "tools/check/intervals.h"
#include "tools/check/shape.h"

enum { SPACE = 4096 };

static hc_shape draw(uint64_t *seed, bool *bytes) {
    hc_access a = {.mode = HC_READ};
    a.place.offset = SPACE / 2 + random_below(seed, 64);
    a.rank = (int)random_below(seed, 4);
    a.element_size = 1U << random_below(seed, 3);
    size_t elements = 1;
    for (int d = 0; d < a.rank; d++) {
        elements *= (size_t)(a.dims[d] = 1 + random_below(seed, 5));
        a.strides[d] = (int64_t)random_below(seed, 31) - 6;
    }
    memset(bytes, 0, SPACE);
    for (size_t i = 0; i < elements; i++) {
        int64_t at = (int64_t)a.place.offset, rest = (int64_t)i;
        for (int d = 0; d < a.rank; rest /= a.dims[d++])
            at += rest % a.dims[d] * a.strides[d] * (int64_t)a.element_size;
        memset(bytes + at, true, a.element_size);
    }
    return hc_shape_of(&a);
}

TEST(views_meet_exactly_where_their_bytes_do) {
    static bool left[SPACE], right[SPACE], runs[SPACE];
    size_t interleaved = 0;
    for (uint64_t seed = 1, round = 0; round < 5000; round++) {
        hc_shape a = draw(&seed, left), b = draw(&seed, right);
        bool meet = false, covers = true;
        for (size_t i = b.low; i < b.high; i++) {
            meet |= left[i] && right[i];
            covers &= left[i] || !right[i];
        }
        size_t shared = 0;
        assert_int_equal(hc_shapes_meet(&a, &b, &shared), meet);
        assert_true(!meet || (left[shared] && right[shared]));
        assert_true(covers || !hc_shape_covers(&a, &b));
        memset(runs, 0, SPACE);
        for (size_t i = 0; i < hc_shape_run_count(&a); i++)
            memset(runs + hc_shape_run_start(&a, i), true, a.run);
        assert_true(memcmp(runs, left, SPACE) == 0);
        interleaved += !meet && a.low < b.high && b.low < a.high;
    }
    assert_true(interleaved > 500);
}

TEST(united_ranges_are_the_runs_of_a_bitmap) {
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        bool bytes[128] = {0};
        hc_intervals set = {0};
        for (int i = 0; i < 12; i++) {
            size_t low = random_below(&seed, 100), size = 1 + random_below(&seed, 12);
            hc_intervals_unite(&set, low, low + size);
            memset(bytes + low, true, size);
        }
        for (size_t i = 0; i < 120; i++) {
            const hc_interval *found = hc_intervals_find(&set, i, i + 1);
            assert_int_equal(found != NULL, bytes[i]);
            assert_true(!found || !bytes[found->high]);
        }
        hc_intervals_remove(&set, 0, SIZE_MAX);
        assert_int_equal(set.count, 0);
    }
}

SUITE(CASE(views_meet_exactly_where_their_bytes_do), CASE(united_ranges_are_the_runs_of_a_bitmap))
