/* What the C tests share. Each test starts with device 0 set, and must leave no memory on it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "acl/acl.h"

#define MIB ((size_t)1 << 20)

void expect_code(aclError actual, aclError expected, const char *words, const char *file, int line);
#define OK(call) expect_code(call, ACL_SUCCESS, NULL, __FILE__, __LINE__)
/* The call fails with the code, and the message has the words. */
#define FAILS(call, code, words) expect_code(call, code, words, __FILE__, __LINE__)

int set_up(void **state);
int tear_down(void **state);
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define SUITE(...)                                                                                 \
    int main(void) {                                                                               \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

/* These are released when the test ends. Memory starts zeroed. */
aclrtStream new_stream(void);
aclrtEvent new_event(void);
void *new_device(size_t size);
void *new_pinned(size_t size);

/* Holds up a stream until it is opened. */
typedef _Atomic uint64_t gate;
gate *block(aclrtStream stream);
void open_gate(gate *g);

/* Queues a task that fails with ACL_ERROR_RT_AICORE_EXCEPTION, saying "planted". */
void queue_failure(aclrtStream stream);

void fill(void *memory, int value, size_t size, aclrtStream stream);
void copy(void *to, const void *from, size_t size, aclrtStream stream);
/* Orders `follower` after what `leader` has been given so far. */
void follow(aclrtStream follower, aclrtStream leader);
/* A byte of device or host memory, read at once. */
int peek(const void *address);
bool is_idle(aclrtStream stream);
size_t free_memory(void);
void count_call(void *counter); /* an atomic_int */

/* Runs a function on a new thread, in the caller's context or in none, and gives its result. */
aclError on_thread(aclError (*function)(void *), void *argument, bool with_context);

uint32_t random_below(uint64_t *seed, uint32_t limit);
