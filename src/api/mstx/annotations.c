/* These return no status, so a bad handle is treated as none. */
#include <string.h>

#define MSTX_NO_IMPL
#include "api/mstx/domains.h"
#include "base/alloc.h"
#include "base/handle.h"
#include "base/settings.h"
#include "mstx/ms_tools_ext.h"
#include "tools/annotate.h"
#include "tools/check/check.h"
#include "tools/profile.h"

typedef struct domain_object {
    hc_object object;
    char name[];
} domain_object;

static mstxRangeId annotate(bool starts, mstxDomainHandle_t domain, const char *message,
                            void *stream) {
    if (!message || !hc_trace_is_open(HC_PROFILE_RECORDER)) return MSTX_INVALID_ID;
    const domain_object *d = domain ? hc_handle_pin(HC_HANDLE_DOMAIN, domain) : NULL;
    hc_stream *s = stream && hc_process_usable() ? hc_handle_pin(HC_HANDLE_STREAM, stream) : NULL;

    mstxRangeId id = MSTX_INVALID_ID;
    if (starts)
        id = hc_annotate_start(d ? d->name : NULL, message, s);
    else
        hc_annotate_mark(d ? d->name : NULL, message, s);

    if (d) hc_handle_unpin(domain);
    if (s) hc_handle_unpin(stream);
    return id;
}

void mstxMarkA(const char *message, void *stream) {
    annotate(false, NULL, message, stream);
}

mstxRangeId mstxRangeStartA(const char *message, void *stream) {
    return annotate(true, NULL, message, stream);
}

void mstxRangeEnd(mstxRangeId id) {
    hc_annotate_end(id);
}

void mstxGetToolId(uint64_t *id) {
    if (!id) return;
    if (hc_trace_is_open(HC_PROFILE_RECORDER))
        *id = hc_tool_settings_get()->rerun_names ? MSTX_TOOL_MSOPPROF_ID : MSTX_TOOL_MSPROF_ID;
    else
        *id = hc_is_checking ? MSTX_TOOL_MSSANITIZER_ID : MSTX_TOOL_INVALID_ID;
}

char hc_tensor_domain, hc_workspace_domain;

mstxDomainHandle_t mstxDomainCreateA(const char *name) {
    if (name && strcmp(name, "ptaCaching") == 0) return (mstxDomainHandle_t)&hc_tensor_domain;
    if (name && strcmp(name, "ptaWorkspace") == 0) return (mstxDomainHandle_t)&hc_workspace_domain;

    void *handle = NULL;
    domain_object *d = name ? hc_object_create(sizeof *d + strlen(name) + 1, hc_free) : NULL;
    if (!d) return NULL;
    memcpy(d->name, name, strlen(name) + 1);
    hc_handle_open(HC_HANDLE_DOMAIN, d, &handle);
    return handle;
}

void mstxDomainDestroy(mstxDomainHandle_t domain) {
    hc_handle_close(HC_HANDLE_DOMAIN, domain);
}

void mstxDomainMarkA(mstxDomainHandle_t domain, const char *message, void *stream) {
    annotate(false, domain, message, stream);
}

mstxRangeId mstxDomainRangeStartA(mstxDomainHandle_t domain, const char *message, void *stream) {
    return annotate(true, domain, message, stream);
}

void mstxDomainRangeEnd(mstxDomainHandle_t domain, mstxRangeId id) {
    (void)domain; /* ids are unique across domains */
    hc_annotate_end(id);
}

/* For programs built with the vendor's header, which loads the library in MSTX_INJECTION_PATH. */
typedef void (*any_function)(void);
typedef int table_getter(int module, any_function ***table, unsigned *size);
int InitInjectionMstx(table_getter *get_table);

int InitInjectionMstx(table_getter *get_table) {
    enum { MODULES = 3, MOST_FUNCTIONS = 5 };
    static const any_function modules[MODULES][MOST_FUNCTIONS] = {
        {(any_function)mstxMarkA, (any_function)mstxRangeStartA, (any_function)mstxRangeEnd,
         (any_function)mstxGetToolId},
        {(any_function)mstxDomainCreateA, (any_function)mstxDomainDestroy,
         (any_function)mstxDomainMarkA, (any_function)mstxDomainRangeStartA,
         (any_function)mstxDomainRangeEnd},
        {(any_function)mstxMemHeapRegister, (any_function)mstxMemHeapUnregister,
         (any_function)mstxMemRegionsRegister, (any_function)mstxMemRegionsUnregister}};
    if (!get_table) return 1;

    /* The program numbers modules, and the functions in each, from 1. */
    for (int module = 0; module < MODULES; module++) {
        any_function **table = NULL;
        unsigned size = 0;
        if (get_table(module + 1, &table, &size) != 0 || !table) continue;

        for (unsigned slot = 1; slot < size && slot <= MOST_FUNCTIONS; slot++) {
            any_function ours = modules[module][slot - 1];
            if (table[slot] && ours) *table[slot] = ours;
        }
    }
    return 0;
}
