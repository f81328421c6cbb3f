#include "tools/check/site.h"

#include <execinfo.h>
#include <string.h>
#include <xxhash.h>

#include "tools/check/channel.h"
#include "tools/check/modules.h"
#include "tools/check/origin.h"

enum { DEEPEST = 24, MOST_SITES = 1 << 18 };

struct hc_site {
    hc_interned interned;
    const char *call;
    const hc_python_stack *python;
    bool is_in_framework, reaches_executable;
    int depth;
    void *frames[DEEPEST]; /* each within its instruction */
};

/* Unwinding PyTorch's stack takes longer than most calls, and it makes a dozen for an operator. So
 * its call is known again by the Python stack, the function, and how deep the native stack is. */
typedef struct shortcut {
    hc_interned interned;
    const hc_site *site;
} shortcut;

static const char host_code[] = "host code";
static atomic_size_t site_count;

static void classify(hc_site *site) {
    bool has_found_caller = false;
    for (int i = 0; i < site->depth && !site->reaches_executable; i++) {
        if (has_found_caller && site->call != host_code) return;
        const hc_module *module = hc_module_at(site->frames[i]);
        if (!module) continue;
        site->reaches_executable = module->is_executable;

        if (has_found_caller || hc_module_is_ours(module) || strstr(module->path, "/libasan.so"))
            continue;
        has_found_caller = true;
        site->is_in_framework = strcmp(basename(module->path), "libtorch_npu.so") == 0;
    }
}

static const hc_site *intern(const hc_site *like) {
    const void *names[] = {like->call, like->python};
    uint64_t hash = XXH3_64bits_withSeed(like->frames, (size_t)like->depth * sizeof(void *),
                                         XXH3_64bits(names, sizeof names));
    const hc_site *known = hc_intern_find(hash);
    if (known) return known;

    if (like->depth && ++site_count > MOST_SITES) return intern(&(hc_site){.call = like->call});
    hc_site *site = hc_check_alloc(sizeof *site);
    if (!site) return NULL;
    *site = *like;
    classify(site);
    return hc_intern_add(hash, site);
}

static const hc_site *unwind(const char *call, const hc_python_stack *python,
                             const void *instruction) {
    hc_site here = {.call = call, .python = python};
    here.depth = backtrace(here.frames, DEEPEST);
    for (int i = 0; i < here.depth; i++) {
        bool is_return_address = here.frames[i] != instruction;
        if (is_return_address) here.frames[i] = (char *)here.frames[i] - 1;
    }

    /* The frames above a faulting instruction are the signal handler's. */
    for (int i = 0; instruction && i < here.depth; i++) {
        if (here.frames[i] != instruction) continue;
        here.depth -= i;
        memmove(here.frames, here.frames + i, (size_t)here.depth * sizeof(void *));
        break;
    }
    return intern(&here);
}

const hc_site *hc_site_of_call(const char *call) {
    /* No finding is about where a descriptor was destroyed. */
    if (strncmp(call, "aclDestroy", strlen("aclDestroy")) == 0)
        return intern(&(hc_site){.call = call});

    const hc_python_stack *python = hc_origin();
    if (!python) return unwind(call, NULL, NULL);

    const void *identity[] = {call, python, __builtin_frame_address(0)};
    uint64_t hash = XXH3_64bits(identity, sizeof identity);
    const shortcut *known = hc_intern_find(hash);
    if (known) return known->site;

    const hc_site *site = unwind(call, python, NULL);
    shortcut *fresh = hc_site_is_in_framework(site) ? hc_check_alloc(sizeof *fresh) : NULL;
    if (fresh) {
        fresh->site = site;
        hc_intern_add(hash, fresh);
    }
    return site;
}

const hc_site *hc_site_of_host_access(const void *instruction) {
    return unwind(host_code, hc_origin(), instruction);
}

const hc_site *hc_site_in_kernel(const char *call, const void *instruction) {
    return intern(&(hc_site){.call = call, .depth = 1, .frames = {(void *)instruction}});
}

const char *hc_site_call(const hc_site *site) {
    return site ? site->call : "an unknown call";
}

bool hc_site_is_host_access(const hc_site *site) {
    return site && site->call == host_code;
}

bool hc_site_is_in_framework(const hc_site *site) {
    return site && site->is_in_framework;
}

const hc_python_stack *hc_site_python(const hc_site *site) {
    return site ? site->python : NULL;
}

bool hc_site_reaches_executable(const hc_site *site) {
    return site && site->reaches_executable;
}

static json_t *native_frame(const void *address) {
    const hc_module *module = hc_module_at(address);
    if (!module) return NULL;
    return json_pack("{sosI}", "module", hc_json_string(module->path), "offset",
                     (json_int_t)((uintptr_t)address - module->bias));
}

json_t *hc_site_stack(const hc_site *site) {
    json_t *stack = json_array();
    if (!site) return stack;
    for (int i = 0; i < site->depth; i++)
        json_array_append_new(stack, native_frame(site->frames[i]));
    hc_python_stack_describe(site->python, stack);
    return stack;
}
