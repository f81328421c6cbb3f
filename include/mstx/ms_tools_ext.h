/* Marks and ranges for profilers. With no tool attached they do nothing, and ids are 0. A stream,
 * which may be NULL, adds the time at which the device got there.
 *
 * The functions are inline, and load libms_tools_ext.so if it can be found. Define MSTX_NO_IMPL to
 * link with it instead. */
#ifndef HOSTCANN_MSTX_MS_TOOLS_EXT_H
#define HOSTCANN_MSTX_MS_TOOLS_EXT_H

#include <stdint.h>
#ifndef MSTX_NO_IMPL
#include <dlfcn.h>
#include <string.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define MSTX_INVALID_ID 0
#define MSTX_TOOL_INVALID_ID 0
#define MSTX_TOOL_MSPROF_ID 0x1000
#define MSTX_TOOL_MSOPPROF_ID 0x1001
#define MSTX_TOOL_MSSANITIZER_ID 0x1002

typedef uint64_t mstxRangeId;
typedef struct mstxDomainRegistration_st *mstxDomainHandle_t;

#ifdef MSTX_NO_IMPL
#define MSTX_FUNCTION(type, give, name, parameters, arguments) type name parameters;
#else
static inline void *mstxFind(const char *name) {
    void *library = dlopen("libms_tools_ext.so", RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

/* `found` is the function, or its own address if there is none. */
#define MSTX_FUNCTION(type, give, name, parameters, arguments)                                     \
    static inline type name parameters {                                                           \
        static void *found;                                                                        \
        type(*function) parameters;                                                                \
        void *address = __atomic_load_n(&found, __ATOMIC_ACQUIRE);                                 \
        if (!address && !(address = mstxFind(#name))) address = &found;                            \
        __atomic_store_n(&found, address, __ATOMIC_RELEASE);                                       \
        memcpy(&function, &address, sizeof address);                                               \
        give(address != &found ? function arguments : (type)0);                                    \
    }
#endif

MSTX_FUNCTION(void, , mstxMarkA, (const char *message, void *stream), (message, stream))
MSTX_FUNCTION(mstxRangeId, return, mstxRangeStartA, (const char *message, void *stream),
              (message, stream))
MSTX_FUNCTION(void, , mstxRangeEnd, (mstxRangeId id), (id))
/* Leaves *id alone if the library is missing. */
MSTX_FUNCTION(void, , mstxGetToolId, (uint64_t * id), (id))

MSTX_FUNCTION(mstxDomainHandle_t, return, mstxDomainCreateA, (const char *name), (name))
MSTX_FUNCTION(void, , mstxDomainDestroy, (mstxDomainHandle_t domain), (domain))
MSTX_FUNCTION(void, , mstxDomainMarkA,
              (mstxDomainHandle_t domain, const char *message, void *stream),
              (domain, message, stream))
MSTX_FUNCTION(mstxRangeId, return, mstxDomainRangeStartA,
              (mstxDomainHandle_t domain, const char *message, void *stream),
              (domain, message, stream))
MSTX_FUNCTION(void, , mstxDomainRangeEnd, (mstxDomainHandle_t domain, mstxRangeId id), (domain, id))

#ifdef __cplusplus
}
#endif

#include "ms_tools_ext_mem.h"
#endif
