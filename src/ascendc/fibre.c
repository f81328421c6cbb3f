#include "ascendc/fibre.h"

#include "base/poison.h"
#include "memory/pages.h"

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16 };

/* Weak, since the program may have AddressSanitizer when the library does not. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                                           size_t *size);
// NOLINTEND(bugprone-reserved-identifier)

hc_status hc_fibre_create(hc_fibre *fibre) {
    char *pages = hc_pages_map(GUARD_BYTES + STACK_BYTES, 0, true);
    if (!pages) return HC_NO_MEMORY;
    hc_pages_forbid(pages, GUARD_BYTES);
    fibre->stack = pages + GUARD_BYTES;
    return HC_OK;
}

void hc_fibre_destroy(hc_fibre *fibre) {
    if (!fibre->stack) return;
    hc_unpoison(fibre->stack, STACK_BYTES);
    hc_pages_unmap(fibre->stack - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
}

void hc_fibre_restart(hc_fibre *fibre, void (*main)(void)) {
    hc_unpoison(fibre->stack, STACK_BYTES); /* of frames that were abandoned */
    getcontext(&fibre->own);
    fibre->own.uc_stack = (stack_t){.ss_sp = fibre->stack, .ss_size = STACK_BYTES};
    fibre->own.uc_link = NULL;
    makecontext(&fibre->own, main, 0);
}

/* swapcontext would do, but AddressSanitizer prints a warning at it. */
static void switch_context(ucontext_t *from, ucontext_t *to) {
    volatile bool is_back = false;
    getcontext(from);
    if (is_back) return;

    is_back = true;
    to->uc_sigmask = from->uc_sigmask; /* the mask belongs to the thread */
    setcontext(to);
}

void hc_fibre_resume(hc_fibre *fibre) {
    void *fake_stack = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, fibre->stack, STACK_BYTES);
    switch_context(&fibre->resumer, &fibre->own);
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

static void finish_switch(hc_fibre *fibre, void *fake_stack) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, &fibre->resumer_stack,
                                        &fibre->resumer_stack_size);
}

void hc_fibre_arrive(hc_fibre *fibre) {
    finish_switch(fibre, NULL);
}

void hc_fibre_suspend(hc_fibre *fibre) {
    void *fake_stack = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, fibre->resumer_stack,
                                       fibre->resumer_stack_size);
    switch_context(&fibre->own, &fibre->resumer);
    finish_switch(fibre, fake_stack);
}
