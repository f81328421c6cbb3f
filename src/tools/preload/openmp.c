/* GCC's OpenMP, whose runtime makes its system calls inline. These are the functions that compiled
 * code calls at the start of a parallel region, at a barrier and around a critical section. */
#include <dlfcn.h>
#include <pthread.h>

#include "tools/preload/interpose.h"

/* Python packages each bring a copy of the runtime, and a caller must get its own. */
enum { RUNTIME_BITS = 4, MOST_RUNTIMES = 1 << RUNTIME_BITS, CALLER_BITS = 12 };

static void *_Atomic runtimes[MOST_RUNTIMES];
static _Atomic uintptr_t callers[1 << CALLER_BITS]; /* an address, and its runtime's index */

typedef struct team {
    void (*function)(void *);
    void *data;
    size_t runtime;
    pthread_t leader;
    const void *origin;
    /* Only their addresses are used. A thread may reach a barrier before another has left the last.
     */
    char start, end, barriers[2];
} team;

static _Thread_local struct member {
    team *team; /* NULL outside a parallel region */
    size_t barriers_passed;
} member;

static char critical_section;

static size_t index_of_runtime(void *library) {
    for (size_t i = 0; library && i < MOST_RUNTIMES; i++) {
        void *known = NULL;
        if (atomic_compare_exchange_strong(&runtimes[i], &known, library) || known == library)
            return i;
    }
    return 0;
}

static size_t runtime_of(const void *code) {
    uintptr_t address = (uintptr_t)code;
    _Atomic uintptr_t *entry =
        &callers[address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CALLER_BITS)];
    uintptr_t known = *entry;
    if (known >> RUNTIME_BITS == address) return known % MOST_RUNTIMES;

    size_t runtime = index_of_runtime(find_provider("GOMP_barrier", code));
    *entry = address << RUNTIME_BITS | runtime;
    return runtime;
}

/* Declares `real`. A compiler calls nothing that its runtime lacks, and without one, this does. */
#define FIND_IN_RUNTIME(name, runtime)                                                             \
    static void *_Atomic found[MOST_RUNTIMES];                                                     \
    if (!found[runtime] && runtimes[runtime]) found[runtime] = dlsym(runtimes[runtime], #name);    \
    __typeof__(&name) real = (__typeof__(&name))found[runtime]

static void run_member(void *given) {
    struct member outer = member;
    team *t = given;
    member = (struct member){.team = t};
    HOOKED(hooks->acquire(&t->start));
    if (!pthread_equal(t->leader, pthread_self())) HOOKED(hooks->works_for(t->origin));
    t->function(t->data);
    HOOKED(hooks->release(&t->end));
    member = outer;
}

#define UNWRAP(...) __VA_ARGS__
#define PARALLEL(name, parameters, ...)                                                            \
    void name(void (*function)(void *), void *data, UNWRAP parameters);                            \
    EXPORTED void name(void (*function)(void *), void *data, UNWRAP parameters) {                  \
        team t = {.function = function, .data = data, .runtime = runtime_of((void *)function)};    \
        FIND_IN_RUNTIME(name, t.runtime);                                                          \
        t.leader = pthread_self();                                                                 \
        HOOKED(t.origin = hooks->origin());                                                        \
        HOOKED(hooks->release(&t.start));                                                          \
        real(run_member, &t, __VA_ARGS__);                                                         \
        HOOKED(hooks->acquire(&t.end));                                                            \
    }
#define CHUNKED_LOOP(name)                                                                         \
    PARALLEL(name, (unsigned count, long from, long to, long step, long chunk, unsigned flags),    \
             count, from, to, step, chunk, flags)
#define LOOP(name)                                                                                 \
    PARALLEL(name, (unsigned count, long from, long to, long step, unsigned flags), count, from,   \
             to, step, flags)

PARALLEL(GOMP_parallel, (unsigned count, unsigned flags), count, flags)
PARALLEL(GOMP_parallel_sections, (unsigned count, unsigned sections, unsigned flags), count,
         sections, flags)
CHUNKED_LOOP(GOMP_parallel_loop_static)
CHUNKED_LOOP(GOMP_parallel_loop_dynamic)
CHUNKED_LOOP(GOMP_parallel_loop_guided)
CHUNKED_LOOP(GOMP_parallel_loop_nonmonotonic_dynamic)
CHUNKED_LOOP(GOMP_parallel_loop_nonmonotonic_guided)
LOOP(GOMP_parallel_loop_runtime)
LOOP(GOMP_parallel_loop_nonmonotonic_runtime)
LOOP(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

static const void *next_barrier(void) {
    if (!member.team) return &member;
    return &member.team->barriers[member.barriers_passed++ % 2];
}

/* Outside a region, the return address after a tail call may be in a library with no runtime. There
 * is then no other thread to wait for. */
#define ORDERING(name, releases, acquires, chosen_object, parameters, ...)                         \
    void name parameters;                                                                          \
    EXPORTED void name parameters {                                                                \
        size_t runtime =                                                                           \
            member.team ? member.team->runtime : runtime_of(__builtin_return_address(0));          \
        FIND_IN_RUNTIME(name, runtime);                                                            \
        const void *object = chosen_object;                                                        \
        if (releases) HOOKED(hooks->release(object));                                              \
        if (real) real(__VA_ARGS__);                                                               \
        if (acquires) HOOKED(hooks->acquire(object));                                              \
    }

ORDERING(GOMP_barrier, true, true, next_barrier(), (void), )
ORDERING(GOMP_loop_end, true, true, next_barrier(), (void), )
ORDERING(GOMP_sections_end, true, true, next_barrier(), (void), )
ORDERING(GOMP_critical_start, false, true, &critical_section, (void), )
ORDERING(GOMP_critical_end, true, false, &critical_section, (void), )
ORDERING(GOMP_critical_name_start, false, true, lock, (void **lock), lock)
ORDERING(GOMP_critical_name_end, true, false, lock, (void **lock), lock)
ORDERING(GOMP_ordered_start, false, true, member.team, (void), )
ORDERING(GOMP_ordered_end, true, false, member.team, (void), )
