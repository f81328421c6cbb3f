/* A fibre: a function with a stack of its own, which can be set aside, resumed on any thread, or
 * abandoned. */
#pragma once

#include <ucontext.h>

#include "base/status.h"

typedef struct hc_fibre {
    char *stack;
    ucontext_t own, resumer;
    const void *resumer_stack; /* these two are for AddressSanitizer */
    size_t resumer_stack_size;
} hc_fibre;

hc_status hc_fibre_create(hc_fibre *fibre);
void hc_fibre_destroy(hc_fibre *fibre);
/* The next resumption calls `main`, which begins with hc_fibre_arrive and never returns. */
void hc_fibre_restart(hc_fibre *fibre, void (*main)(void));
/* Returns when the fibre suspends itself. */
void hc_fibre_resume(hc_fibre *fibre);

/* On the fibre. */
void hc_fibre_arrive(hc_fibre *fibre);
void hc_fibre_suspend(hc_fibre *fibre);
