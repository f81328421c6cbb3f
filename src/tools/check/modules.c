#include "tools/check/modules.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "tools/check/channel.h"

typedef struct search {
    uintptr_t address;
    const char *name; /* empty for the executable */
    uintptr_t bias;
} search;

static int look_in(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    search *s = context;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t offset = s->address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || offset >= segment->p_memsz) continue;
        s->name = module->dlpi_name;
        s->bias = module->dlpi_addr;
        return 1;
    }
    return 0;
}

/* Not by dladdr, which also reads all the module's symbols. */
const hc_module *hc_module_at(const void *address) {
    search s = {.address = (uintptr_t)address};
    if (!dl_iterate_phdr(look_in, &s)) return NULL;
    uint64_t hash = XXH3_64bits_withSeed(s.name, strlen(s.name), s.bias);
    const hc_module *known = hc_intern_find(hash);
    if (known) return known;

    char path[PATH_MAX];
    if (!realpath(*s.name ? s.name : "/proc/self/exe", path)) return NULL;
    hc_module *module = hc_check_alloc(sizeof *module + strlen(path) + 1);
    if (!module) return NULL;
    module->bias = s.bias;
    module->is_executable = !*s.name;
    memcpy(module->path, path, strlen(path) + 1);
    return hc_intern_add(hash, module);
}

bool hc_module_is_ours(const hc_module *module) {
    const hc_module *core = hc_module_at((const void *)look_in);
    if (!module || !core) return false;
    size_t folder_length = (size_t)(strrchr(core->path, '/') - core->path) + 1;
    return strncmp(module->path, core->path, folder_length) == 0;
}
