/* A program may flush denormals or change the rounding on its own threads, and those threads run
 * some of our kernels. Which ones is a matter of timing, so kernels always use the default mode. */
#pragma once

#include <stdint.h>

typedef uint64_t hc_float_mode;

#if defined(__x86_64__)
/* The low six bits of MXCSR only record exceptions. */
#define HC_DEFAULT_FLOAT_MODE 0x1f80
#define HC_GET_FLOAT_MODE() (__builtin_ia32_stmxcsr() & ~0x3fU)
#define HC_SET_FLOAT_MODE(mode) __builtin_ia32_ldmxcsr((unsigned)(mode))
#else
#include <fpu_control.h>

static inline hc_float_mode hc_read_fpu_control(void) {
    fpu_control_t word;
    _FPU_GETCW(word);
    return word;
}

#define HC_DEFAULT_FLOAT_MODE _FPU_DEFAULT
#define HC_GET_FLOAT_MODE() hc_read_fpu_control()
#define HC_SET_FLOAT_MODE(mode) _FPU_SETCW((fpu_control_t)(mode))
#endif

/* Sets the default mode, and gives the one to restore. */
static inline hc_float_mode hc_float_mode_reset(void) {
    hc_float_mode previous = HC_GET_FLOAT_MODE();
    if (previous != HC_DEFAULT_FLOAT_MODE) HC_SET_FLOAT_MODE(HC_DEFAULT_FLOAT_MODE);
    return previous;
}

static inline void hc_float_mode_restore(hc_float_mode previous) {
    if (previous != HC_DEFAULT_FLOAT_MODE) HC_SET_FLOAT_MODE(previous);
}
