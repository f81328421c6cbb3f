/* The line of Python that a thread is working for.
 *
 * PyTorch's backward pass, its task queue and thread pools make calls on threads whose own stacks
 * never reach the program. Such a thread works for whichever last woke it, or else started it. */
#pragma once

#include "tools/check/python.h"

/* NULL if there is none. */
const hc_python_stack *hc_origin(void);

/* From now on this thread works for that stack. */
void hc_origin_adopt(const hc_python_stack *stack);
/* This thread waits at a condition variable or a semaphore, and works for whoever signals it. */
void hc_origin_sleeps_on(const void *object);
void hc_origin_wakes(const void *object);
