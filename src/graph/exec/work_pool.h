/* The pool from which the models of a device take work memory. They share it, since a pool
 * reserves more addresses than the device has memory. Any thread may call these. */
#pragma once

#include "memory/pool.h"

hc_status hc_work_pool_join(int device, hc_pool **pool);
/* Gives the pool's free memory back to the device. Accepts NULL. */
void hc_work_pool_leave(hc_pool *pool);
