/* Models whose shapes vary. */
#include "models.h"

enum { MOST_ROWS = 80, THREADS = 3 };

typedef struct worker {
    const open_model *model;
    aclrtContext context;
    aclrtStream stream;
    uint64_t seed;
    test_scope scope;
} worker;

static void *run_many_shapes(void *argument) {
    worker *w = argument;
    STEP(&w->scope, aclrtSetCurrentContext(w->context));
    for (int i = 0; i < 60; i++) {
        run_open(&w->scope, w->model, 1 + random_below(&w->seed, MOST_ROWS),
                 i % 2 ? w->stream : NULL);
        end_scope(&w->scope);
    }
    return NULL;
}

TEST(threads_share_a_model_while_its_plans_come_and_go) {
    for (int sifts = 0; sifts <= 1; sifts++) {
        test_scope t = {0};
        open_model model = {sifts ? "kept" : "sums"};
        model.id = load_image(&t, convert_open(&t, &model));
        OK(t.status);
        worker workers[THREADS];
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (worker){&model, .stream = new_stream(), .seed = 1 + (uint64_t)i};
            OK(aclrtGetCurrentContext(&workers[i].context));
            assert_int_equal(pthread_create(&threads[i], NULL, run_many_shapes, &workers[i]), 0);
        }
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        for (int i = 0; i < THREADS; i++) assert_string_equal(workers[i].scope.message, "");
        OK(end_scope(&t));
    }
}

SUITE(CASE(threads_share_a_model_while_its_plans_come_and_go))
