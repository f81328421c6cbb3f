#include "check/symbols.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "check/findings.h"

/* Some of a function's code. libdw reads all symbols, or all of a unit, to find one address. So
 * they are listed once, and sorted. */
typedef struct extent {
    Dwarf_Addr low, high;
    const char *symbol;
    Dwarf_Die function;
} extent;

typedef HC_VECTOR(extent) extent_list;

typedef struct unit_index {
    const Dwarf_Die *entry;
    extent_list functions;
} unit_index;

typedef struct module {
    char *path;
    Dwfl_Module *contents; /* NULL if it cannot be read */
    extent_list symbols;
    HC_VECTOR(unit_index) units; /* that have been needed */
} module;

static HC_VECTOR(module) modules;

const char *library_folder(void) {
    static char folder[PATH_MAX];
    Dl_info info;
    if (!*folder && dladdr((void *)hc_message, &info) && realpath(info.dli_fname, folder))
        *strrchr(folder, '/') = 0;
    return folder;
}

static int by_start(const void *left, const void *right) {
    const extent *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

static int locate(const void *address, const void *candidate) {
    const extent *e = candidate;
    return *(const Dwarf_Addr *)address < e->low ? -1 : *(const Dwarf_Addr *)address >= e->high;
}

static void sort_extents(extent_list *list) {
    if (list->count) qsort(list->items, list->count, sizeof(extent), by_start);
}

static const extent *extent_at(const extent_list *list, Dwarf_Addr address) {
    return list->count ? bsearch(&address, list->items, list->count, sizeof(extent), locate) : NULL;
}

static void list_symbols(module *m) {
    int count = dwfl_module_getsymtab(m->contents);
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr low;
        const char *name = dwfl_module_getsym_info(m->contents, i, &entry, &low, NULL, NULL, NULL);
        if (!name || GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_size == 0) continue;
        (void)HC_PUSH(&m->symbols,
                      (extent){.low = low, .high = low + entry.st_size, .symbol = name});
    }
    sort_extents(&m->symbols);
}

/* By build id alone, since the standard search would also ask servers on the network. */
static module *open_module(const char *path) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    HC_FOREACH (known, &modules)
        if (strcmp(known->path, path) == 0) return known;

    Dwfl *session = dwfl_begin(&callbacks);
    module fresh = {.path = hc_strdup(path),
                    .contents = session ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL};
    if (session) dwfl_report_end(session, NULL, NULL);
    if (fresh.contents) list_symbols(&fresh);

    if (!fresh.path || HC_PUSH(&modules, fresh) != HC_OK) return NULL;
    return &modules.items[modules.count - 1];
}

/* To be freed. NULL unless it is a C++ symbol, and the C++ library can be loaded. */
static char *demangle(const char *symbol) {
    static char *(*cxa_demangle)(const char *, char *, size_t *, int *);
    if (strncmp(symbol, "_Z", 2) != 0) return NULL;
    if (!cxa_demangle) {
        void *library = dlopen("libstdc++.so.6", RTLD_NOW);
        if (library) *(void **)&cxa_demangle = dlsym(library, "__cxa_demangle");
    }
    return cxa_demangle ? cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
}

static json_t *function_name(const char *symbol) {
    char *plain = demangle(symbol);
    json_t *name = json_string(plain ? plain : symbol);
    free(plain);
    return name;
}

typedef struct source_line {
    const char *file; /* NULL if it is not known */
    int line;
} source_line;

static void add_frame(json_t *stack, const json_t *raw, const char *function, source_line at) {
    bool is_ascend_c = at.file && strstr(at.file, "/ascendc/parts/");
    if (is_ascend_c) return;
    json_t *frame = json_deep_copy(raw);
    if (function) json_object_set_new(frame, "function", function_name(function));
    if (at.file && json_object_set_new(frame, "file", json_string(at.file)) == 0)
        json_object_set_new(frame, "line", json_integer(at.line));
    json_array_append_new(stack, frame);
}

static Dwarf_Word attribute(Dwarf_Die *scope, unsigned name) {
    Dwarf_Attribute found;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(scope, name, &found), &value);
    return value;
}

/* Clang writes no index of addresses, and then each unit has to be asked. */
static Dwarf_Die *unit_at(Dwfl_Module *m, Dwarf_Addr address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(m, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) == 1) return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(m, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) == 1) break;
    return unit;
}

static int list_function(Dwarf_Die *function, void *list) {
    Dwarf_Addr base;
    extent e = {.function = *function};
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &e.low, &e.high)) > 0;)
        if (e.low > 0) (void)HC_PUSH((extent_list *)list, e); /* at 0 if the linker dropped it */
    return DWARF_CB_OK;
}

static const extent *function_at(module *m, Dwarf_Die *entry, Dwarf_Addr address) {
    HC_FOREACH (known, &m->units)
        if (known->entry == entry) return extent_at(&known->functions, address);

    unit_index fresh = {.entry = entry};
    dwarf_getfuncs(entry, list_function, &fresh.functions, 0);
    sort_extents(&fresh.functions);
    (void)HC_PUSH(&m->units, fresh);
    return extent_at(&fresh.functions, address);
}

typedef struct lookup {
    json_t *stack;
    const json_t *raw;
    Dwarf_Addr address;
    Dwarf_Files *files;
    source_line at; /* in the innermost function that has no frame yet */
} lookup;

/* Adds a frame for each function that was inlined into the scope at the address. */
static void add_inlined_frames(lookup *l, Dwarf_Die scope) {
    Dwarf_Die inner;
    bool is_found = dwarf_child(&scope, &inner) == 0;
    while (is_found && dwarf_haspc(&inner, l->address) != 1)
        is_found = dwarf_siblingof(&inner, &inner) == 0;
    if (!is_found) return;

    add_inlined_frames(l, inner);
    if (dwarf_tag(&inner) != DW_TAG_inlined_subroutine) return;
    add_frame(l->stack, l->raw, dwarf_diename(&inner), l->at);
    l->at.file = dwarf_filesrc(l->files, attribute(&inner, DW_AT_call_file), NULL, NULL);
    l->at.line = (int)attribute(&inner, DW_AT_call_line);
}

static void read_lines(lookup *l, module *m) {
    Dwarf_Addr bias = 0;
    Dwarf_Die *entry = unit_at(m->contents, l->address, &bias);
    l->address -= bias;
    Dwarf_Line *source = entry ? dwarf_getsrc_die(entry, l->address) : NULL;
    if (!source) return;
    l->at.file = dwarf_linesrc(source, NULL, NULL);
    dwarf_lineno(source, &l->at.line);

    const extent *function = function_at(m, entry, l->address);
    if (function && dwarf_getsrcfiles(entry, &l->files, NULL) == 0)
        add_inlined_frames(l, function->function);
}

static json_t *look_up(const json_t *recorded) {
    lookup l = {.stack = json_array(),
                .raw = recorded,
                .address = (Dwarf_Addr)number_of(recorded, "offset")};
    module *m = open_module(text_of(recorded, "module"));
    const extent *symbol = m ? extent_at(&m->symbols, l.address) : NULL;
    if (m && m->contents) read_lines(&l, m);
    add_frame(l.stack, recorded, symbol ? symbol->symbol : NULL, l.at);
    return l.stack;
}

const json_t *symbolise(const json_t *recorded) {
    static json_t *known;
    if (!known) known = json_object();

    char key[PATH_MAX + 32];
    snprintf(key, sizeof key, "%llx %s", number_of(recorded, "offset"),
             text_of(recorded, "module"));
    if (!json_object_get(known, key)) json_object_set_new(known, key, look_up(recorded));
    return json_object_get(known, key);
}
