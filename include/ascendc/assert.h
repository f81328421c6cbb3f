/* The C library's header, with Ascend C's assert: it may have a message, and in a kernel it fails
 * the launch. Like that header, this one may be included again. */
#pragma GCC system_header
#include_next <assert.h>

#if defined(__cplusplus) && !defined(NDEBUG) && defined(HC_CALL)
#undef assert
#define assert(condition, ...)                                                                     \
    ((condition) ? (void)0                                                                         \
                 : (AscendC::printf("" __VA_ARGS__), hc_asc_trap(#condition, __FILE__, __LINE__)))
#elif defined(HC_CALL)
#undef assert
#define assert(...) ((void)0)
#endif
