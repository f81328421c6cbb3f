#include "check/symbols.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "check/findings.h"

typedef struct module {
    char *path;
    Dwfl_Module *contents;
} module;

static HC_VECTOR(module) modules;

const char *library_folder(void) {
    static char folder[PATH_MAX];
    Dl_info info;
    if (!*folder && dladdr((void *)hc_message, &info) && realpath(info.dli_fname, folder))
        *strrchr(folder, '/') = 0;
    return folder;
}

/* By build id alone, since the standard search would also ask servers on the network. */
static Dwfl_Module *open_module(const char *path) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    HC_FOREACH (known, &modules)
        if (strcmp(known->path, path) == 0) return known->contents;

    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *contents = session ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL;
    if (session) dwfl_report_end(session, NULL, NULL);

    char *copy = hc_strdup(path);
    if (copy) (void)HC_PUSH(&modules, (module){.path = copy, .contents = contents});
    return contents;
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

/* Adds a frame for each function that was inlined at the address. Gives the line in the function
 * that holds them all. */
static source_line add_inlined_frames(json_t *stack, const json_t *raw, Dwarf_Die *unit,
                                      Dwarf_Addr address) {
    source_line at = {0};
    Dwarf_Line *source = dwarf_getsrc_die(unit, address);
    if (!source) return at;
    at.file = dwarf_linesrc(source, NULL, NULL);
    dwarf_lineno(source, &at.line);

    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files;
    int count = 0;
    if (dwarf_getscopes(unit, address, &innermost) > 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        count = dwarf_getscopes_die(innermost, &scopes);

    for (int i = 0; i < count; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
        add_frame(stack, raw, dwarf_diename(&scopes[i]), at);
        at.file = dwarf_filesrc(files, attribute(&scopes[i], DW_AT_call_file), NULL, NULL);
        at.line = (int)attribute(&scopes[i], DW_AT_call_line);
    }

    free(innermost);
    free(scopes);
    return at;
}

static void add_native_frames(json_t *stack, const json_t *raw, const char *path) {
    Dwfl_Module *m = open_module(path);
    const char *function = NULL;
    source_line at = {0};
    if (m) {
        Dwarf_Addr address = (Dwarf_Addr)number_of(raw, "offset"), bias = 0;
        Dwarf_Die *unit = unit_at(m, address, &bias);
        if (unit) at = add_inlined_frames(stack, raw, unit, address - bias);
        function = dwfl_module_addrname(m, address);
    }
    add_frame(stack, raw, function, at);
}

static bool is_ours(const char *path) {
    size_t length = strlen(library_folder());
    return (strncmp(path, library_folder(), length) == 0 && path[length] == '/') ||
           strstr(path, "/hostcann/_native.py");
}

static bool is_interpreter(const char *path) {
    return strstr(path, "/libpython") || strstr(path, "/_ctypes.") || strstr(path, "/libffi") ||
           strncmp(strrchr(path, '/'), "/python", strlen("/python")) == 0;
}

static const json_t *last_of(const json_t *list) {
    return json_array_get(list, json_array_size(list) - 1);
}

/* A recorded stack has native frames, each with a module, and then any of Python's. */
json_t *symbolise(const json_t *stack) {
    json_t *result = json_array();
    bool has_python = json_object_get(last_of(stack), "file") != NULL;
    bool is_past_the_program = false;

    size_t i;
    json_t *frame;
    json_array_foreach(stack, i, frame) {
        const char *path = text_of(frame, "module");
        bool is_python = !*path;
        if (is_python) {
            if (!is_ours(text_of(frame, "file"))) json_array_append(result, frame);
            continue;
        }
        if (is_ours(path) || strstr(path, "/libasan.so")) continue;
        if (has_python && is_interpreter(path)) is_past_the_program = true;

        /* Frames in the C library matter only where it made the access. */
        bool is_libc_caller = i > 0 && strstr(path, "/libc.so");
        if (!is_past_the_program && !is_libc_caller) add_native_frames(result, frame, path);
        if (strcmp(text_of(last_of(result), "function"), "main") == 0) is_past_the_program = true;
    }
    return result;
}
