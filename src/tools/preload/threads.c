/* Each way for threads to order themselves is a release and an acquire of some object. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <threads.h>

#include "tools/preload/interpose.h"

/* `note` is a call of a hook that comes first. */
#define NOTING(name, note, releases, has_acquired, parameters, ...)                                \
    EXPORTED int name parameters {                                                                 \
        FIND_REAL(name);                                                                           \
        if (is_in_allocator(__builtin_return_address(0))) return real(__VA_ARGS__);                \
        HOOKED(note);                                                                              \
        if (releases) HOOKED(hooks->release((const void *)object));                                \
        int result = real(__VA_ARGS__);                                                            \
        if (has_acquired) HOOKED(hooks->acquire((const void *)object));                            \
        return result;                                                                             \
    }
#define ORDERING(name, ...) NOTING(name, , __VA_ARGS__)
#define RELEASES(name, type) ORDERING(name, true, false, (type object), object)
#define ACQUIRES(name, type) ORDERING(name, false, result == 0, (type object), object)
#define ACQUIRES_BY(name, type)                                                                    \
    ORDERING(name, false, result == 0, (type object, const struct timespec *time), object, time)
#define ACQUIRES_BY_CLOCK(name, type)                                                              \
    ORDERING(name, false, result == 0, (type object, clockid_t id, const struct timespec *time),   \
             object, id, time)
#define WAKES(name, type, releases)                                                                \
    NOTING(name, hooks->wakes(object), releases, false, (type object), object)

// clang-format off
ACQUIRES(pthread_mutex_lock, pthread_mutex_t *)
ACQUIRES(pthread_mutex_trylock, pthread_mutex_t *)
ACQUIRES_BY(pthread_mutex_timedlock, pthread_mutex_t *)
ACQUIRES_BY_CLOCK(pthread_mutex_clocklock, pthread_mutex_t *)
RELEASES(pthread_mutex_unlock, pthread_mutex_t *)

ACQUIRES(pthread_rwlock_rdlock, pthread_rwlock_t *)
ACQUIRES(pthread_rwlock_wrlock, pthread_rwlock_t *)
ACQUIRES(pthread_rwlock_tryrdlock, pthread_rwlock_t *)
ACQUIRES(pthread_rwlock_trywrlock, pthread_rwlock_t *)
ACQUIRES_BY(pthread_rwlock_timedrdlock, pthread_rwlock_t *)
ACQUIRES_BY(pthread_rwlock_timedwrlock, pthread_rwlock_t *)
ACQUIRES_BY_CLOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t *)
ACQUIRES_BY_CLOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t *)
RELEASES(pthread_rwlock_unlock, pthread_rwlock_t *)

ACQUIRES(pthread_spin_lock, pthread_spinlock_t *)
ACQUIRES(pthread_spin_trylock, pthread_spinlock_t *)
RELEASES(pthread_spin_unlock, pthread_spinlock_t *)

NOTING(sem_wait, hooks->sleeps_on(object), false, result == 0, (sem_t *object), object)
ACQUIRES(sem_trywait, sem_t *)
ACQUIRES_BY(sem_timedwait, sem_t *)
ACQUIRES_BY_CLOCK(sem_clockwait, sem_t *)
WAKES(sem_post, sem_t *, true)

ACQUIRES(mtx_lock, mtx_t *)
ACQUIRES(mtx_trylock, mtx_t *)
ACQUIRES_BY(mtx_timedlock, mtx_t *)
RELEASES(mtx_unlock, mtx_t *)

ORDERING(pthread_barrier_wait, true, true, (pthread_barrier_t *object), object)
WAKES(pthread_cond_signal, pthread_cond_t *, false)
WAKES(pthread_cond_broadcast, pthread_cond_t *, false)
NOTING(pthread_cond_wait, hooks->sleeps_on(c), true, true,
       (pthread_cond_t *c, pthread_mutex_t *object), c, object)
ORDERING(pthread_cond_timedwait, true, true,
         (pthread_cond_t *c, pthread_mutex_t *object, const struct timespec *time), c, object, time)
ORDERING(pthread_cond_clockwait, true, true,
         (pthread_cond_t *c, pthread_mutex_t *object, clockid_t id, const struct timespec *time),
         c, object, id, time)
ORDERING(cnd_wait, true, true, (cnd_t *c, mtx_t *object), c, object)
ORDERING(cnd_timedwait, true, true,
         (cnd_t *c, mtx_t *object, const struct timespec *time), c, object, time)

ORDERING(pthread_join, false, result == 0, (pthread_t object, void **out), object, out)
ORDERING(pthread_tryjoin_np, false, result == 0, (pthread_t object, void **out), object, out)
ORDERING(pthread_timedjoin_np, false, result == 0,
         (pthread_t object, void **out, const struct timespec *time), object, out, time)
ORDERING(thrd_join, false, result == 0, (thrd_t object, int *out), object, out)
// clang-format on

/* ---- Starting threads ---- */

static atomic_bool has_threads;

bool has_started_threads(void) {
    return has_threads;
}

typedef struct start {
    void *(*main)(void *);
    thrd_start_t c11_main;
    void *argument;
    bool is_inside;
    const void *origin;
} start;

static void release_self(void *unused) {
    (void)unused;
    HOOKED(hooks->release((const void *)pthread_self()));
}

static void *begin_thread(void *given) {
    start s = *(start *)given;
    inside = s.is_inside;
    HOOKED(hooks->acquire(given));
    HOOKED(hooks->works_for(s.origin));
    free(given);
    void *result;
    pthread_cleanup_push(release_self, NULL);
    result = s.main ? s.main(s.argument) : (void *)(intptr_t)s.c11_main(s.argument);
    pthread_cleanup_pop(true);
    return result;
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, start s) {
    FIND_REAL(pthread_create);
    start *copy = malloc(sizeof *copy);
    if (!copy) return EAGAIN;
    if (!inside) has_threads = true;
    HOOKED(hooks->starts_thread());
    HOOKED(s.origin = hooks->origin());
    *copy = s;
    HOOKED(hooks->release(copy));
    int error = real(thread, attributes, begin_thread, copy);
    if (error) free(copy);
    return error;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*main)(void *), void *argument) {
    return create(thread, attributes,
                  (start){.main = main, .argument = argument, .is_inside = inside});
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t main, void *argument) {
    start s = {.c11_main = main, .argument = argument, .is_inside = inside};
    return create(thread, NULL, s) == 0 ? thrd_success : thrd_error;
}

/* ---- Once ---- */

static void (*cxx_once_function)(void);

void find_cxx_library(void) {
    *(void **)&cxx_once_function = dlsym(RTLD_DEFAULT, "__once_proxy");
}

static _Thread_local struct once_call {
    pthread_once_t *object;
    void (*function)(void);
} once_call;

static void call_once_and_release(void) {
    struct once_call mine = once_call;
    mine.function();
    HOOKED(hooks->release(mine.object));
    /* A promise is kept through std::call_once, and a future that is ready is then only read. */
    if (mine.function == cxx_once_function) HOOKED(hooks->announce());
}

EXPORTED int pthread_once(pthread_once_t *object, void (*function)(void)) {
    FIND_REAL(pthread_once);
    once_call = (struct once_call){.object = object, .function = function};
    int result = real(object, call_once_and_release);
    HOOKED(hooks->acquire(object));
    return result;
}

/* ---- Descriptors. Their two ends are not matched up, so all count as one object. ---- */

static const char descriptors;

void note_sending(void) {
    if (has_threads) HOOKED(hooks->release(&descriptors));
}

static bool carries_messages(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0) return false;
    bool is_eventfd = (status.st_mode & S_IFMT) == 0;
    return is_eventfd || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

void note_received(int fd) {
    if (has_threads) HOOKED(if (carries_messages(fd)) hooks->acquire(&descriptors));
}
