/* The main thread leaves by pthread_exit, while another goes on with the device. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "acl/acl.h"

static void *work(void *memory) {
    usleep(300000);
    if (aclrtSetDevice(0) || aclrtMemsetAsync(memory, 8, 0, 8, NULL) || aclrtSynchronizeDevice())
        exit(1);
    puts("the other thread finished");
    return NULL;
}

static void say_goodbye(void) {
    puts("at exit");
}

int main(void) {
    void *memory;
    pthread_t thread;
    if (aclrtSetDevice(0) || aclrtSetOpWaitTimeout(1) || aclrtMalloc(&memory, 8, 0)) return 1;
    if (atexit(say_goodbye) || pthread_create(&thread, NULL, work, memory)) return 1;
    pthread_exit(NULL);
}
