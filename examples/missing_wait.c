/* One stream fills a buffer and another copies it, with nothing to order the two. The result is
 * almost always right, and `hostcann check` reports the race every time.
 *
 *     cc -g missing_wait.c -I$ASCEND_HOME_PATH/include -L$ASCEND_HOME_PATH/lib64 -lascendcl
 */
#include "acl/acl.h"

enum { SIZE = 1024 };

int main(void) {
    aclrtStream producer, consumer;
    void *data, *copy;
    if (aclrtSetDevice(0) || aclrtCreateStream(&producer) || aclrtCreateStream(&consumer)) return 1;
    if (aclrtMalloc(&data, SIZE, ACL_MEM_MALLOC_HUGE_FIRST)) return 1;
    if (aclrtMalloc(&copy, SIZE, ACL_MEM_MALLOC_HUGE_FIRST)) return 1;

    aclrtMemsetAsync(data, SIZE, 7, SIZE, producer);
    aclrtMemcpyAsync(copy, SIZE, data, SIZE, ACL_MEMCPY_DEVICE_TO_DEVICE, consumer);

    return aclrtSynchronizeDevice() || aclrtFree(data) || aclrtFree(copy) || aclrtResetDevice(0);
}
