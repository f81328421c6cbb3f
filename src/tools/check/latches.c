/* All their code is inline, and notifying makes a system call only if a table of counters says that
 * some thread may be asleep. So a latch that opens before its waiter arrives would leave no trace.
 * Counting one more sleeper in each entry costs the program a call that wakes nobody. */
#include "tools/check/latches.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/check/modules.h"

/* std::__detail::__waiter_pool_base::_S_for(void const*)::__w. Each entry begins with its count. */
#define TABLE_NAME "_ZZNSt8__detail18__waiter_pool_base6_S_forEPKvE3__w"
enum { ENTRIES = 16, ENTRY_SIZE = 128, TABLE_SIZE = ENTRIES * ENTRY_SIZE };

static bool lies_within(const ElfW(Shdr) * section, size_t file_size) {
    return section->sh_offset <= file_size && section->sh_size <= file_size - section->sh_offset;
}

/* Its address in the file, or 0. An executable lists it only among the symbols that are not loaded.
 */
static uintptr_t find_in_file(const char *file, size_t size) {
    const ElfW(Ehdr) *header = (const void *)file;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    if (header->e_shoff + header->e_shnum * sizeof *sections > size) return 0;

    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum) continue;
        const ElfW(Shdr) *names = &sections[table->sh_link];
        if (!lies_within(table, size) || !lies_within(names, size)) continue;

        const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
        for (const ElfW(Sym) *s = symbols; s < symbols + table->sh_size / sizeof *s; s++) {
            if (s->st_size != TABLE_SIZE || s->st_name + sizeof TABLE_NAME > names->sh_size)
                continue;
            if (strcmp(file + names->sh_offset + s->st_name, TABLE_NAME) == 0) return s->st_value;
        }
    }
    return 0;
}

static char *find_in_executable(void) {
    const hc_module *executable = hc_module_at((const void *)getauxval(AT_PHDR));
    int fd = executable ? open(executable->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) return NULL;
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (file == MAP_FAILED) return NULL;

    uintptr_t address = find_in_file(file, size);
    munmap(file, size);
    return address ? (char *)(executable->bias + address) : NULL;
}

static char *find_in_libraries(void) {
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    char *table = dlsym(RTLD_DEFAULT, TABLE_NAME);
    bool is_found = table && dladdr1(table, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol;
    return is_found && symbol->st_size == TABLE_SIZE ? table : NULL;
}

void hc_latches_expose(void) {
    char *tables[] = {find_in_executable(), find_in_libraries()};
    for (size_t t = 0; t < HC_COUNT(tables); t++)
        for (size_t i = 0; tables[t] && i < ENTRIES; i++)
            atomic_fetch_add((atomic_int *)(tables[t] + i * ENTRY_SIZE), 1);
}
