#include "tools/check/site.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/sync.h"
#include "tools/check/caller.h"

enum { DEEPEST = 24, BUCKETS = 4096, MOST_SITES = 1 << 17, PYTHON_BYTES = 2048 };

struct hc_site {
    hc_site *next;
    uint64_t hash;
    const char *call;
    bool is_from_ctypes;
    int depth;
    void *frames[DEEPEST]; /* each within its instruction */
    char python[];
};

static hc_site *_Atomic buckets[BUCKETS];
static atomic_size_t site_count;

static bool is_in_libffi(const void *frame) {
    Dl_info info;
    return dladdr(frame, &info) && strstr(info.dli_fname, "libffi");
}

/* Without a lock. Two threads may each add one site, and the command folds the two. */
static const hc_site *intern(const hc_site *like, const char *python) {
    uint64_t hash =
        XXH3_64bits_withSeed(like->frames, (size_t)like->depth * sizeof(void *),
                             XXH3_64bits(python, strlen(python)) ^ (uintptr_t)like->call);
    hc_site *_Atomic *bucket = &buckets[hash % BUCKETS];
    for (const hc_site *known = *bucket; known; known = known->next)
        if (known->hash == hash) return known;

    if (like->depth && ++site_count > MOST_SITES) return intern(&(hc_site){.call = like->call}, "");
    hc_site *site = hc_check_alloc(sizeof *site + strlen(python) + 1);
    if (!site) return NULL;
    *site = *like;
    site->hash = hash;
    memcpy(site->python, python, strlen(python) + 1);
    for (int i = 0; i < HC_MIN(site->depth, 10); i++)
        site->is_from_ctypes |= is_in_libffi(site->frames[i]);

    site->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &site->next, site)) {
    }
    return site;
}

static const hc_site *capture(const char *call, const void *instruction, bool is_access) {
    hc_site here = {.call = call};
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

    const hc_site *native = intern(&here, "");
    char python[PYTHON_BYTES];
    /* An extension that has let go of Python's lock may hold one of its own. ctypes holds none. */
    hc_python_frames(python, sizeof python, is_access || (native && native->is_from_ctypes));
    hc_check_preload->set_inside(true); /* a finaliser may have made a call of its own, and left */
    return *python ? intern(&here, python) : native;
}

const hc_site *hc_site_of_call(const char *call) {
    return capture(call, NULL, false);
}

const hc_site *hc_site_of_host_access(const void *instruction) {
    return capture("host code", instruction, true);
}

const char *hc_site_call(const hc_site *site) {
    return site ? site->call : "an unknown call";
}

static json_t *part_as_json(const char *text, size_t length) {
    char part[PYTHON_BYTES];
    snprintf(part, sizeof part, "%.*s", (int)length, text);
    return hc_json_string(part);
}

static json_t *native_frame(const void *address) {
    Dl_info info;
    struct link_map *module;
    char path[PATH_MAX];
    if (!dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ||
        !realpath(*module->l_name ? module->l_name : "/proc/self/exe", path))
        return NULL;
    return json_pack("{sosI}", "module", hc_json_string(path), "offset",
                     (json_int_t)((uintptr_t)address - module->l_addr));
}

json_t *hc_site_stack(const hc_site *site) {
    json_t *stack = json_array();
    for (int i = 0; site && i < site->depth; i++)
        json_array_append_new(stack, native_frame(site->frames[i]));

    for (const char *at = site ? site->python : ""; *at; at = strchr(at, '\n') + 1) {
        const char *function = strchr(at, '\t') + 1, *file = strchr(function, '\t') + 1;
        json_array_append_new(stack,
                              json_pack("{sososi}", "function",
                                        part_as_json(function, (size_t)(file - function - 1)),
                                        "file", part_as_json(file, strcspn(file, "\n")), "line",
                                        (int)strtol(at, NULL, 10)));
    }
    return stack;
}
