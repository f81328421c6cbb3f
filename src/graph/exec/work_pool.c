#include "graph/exec/work_pool.h"

#include "base/settings.h"

typedef struct shared_pool {
    hc_pool *pool;
    size_t users;
} shared_pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static shared_pool pools[HC_MAX_DEVICES];

static hc_status join_locked(int device, hc_pool **pool) {
    shared_pool *shared = &pools[device];
    if (shared->users == 0) HC_TRY(hc_pool_create(device, &shared->pool));
    shared->users++;
    *pool = shared->pool;
    return HC_OK;
}

hc_status hc_work_pool_join(int device, hc_pool **pool) {
    return HC_LOCKED(&lock, join_locked(device, pool));
}

void hc_work_pool_leave(hc_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&lock);
    shared_pool *shared = &pools[hc_pool_device(pool)];
    assert(shared->pool == pool && shared->users > 0);
    if (--shared->users > 0) {
        hc_pool_trim(pool, 0);
    } else {
        hc_pool_close(pool);
        hc_release(pool);
    }
    pthread_mutex_unlock(&lock);
}
