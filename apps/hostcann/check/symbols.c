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
    for (size_t i = 0; i < modules.count; i++)
        if (strcmp(modules.items[i].path, path) == 0) return modules.items[i].contents;
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *contents = session ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL;
    if (session) dwfl_report_end(session, NULL, NULL);
    char *copy = hc_strdup(path);
    if (copy) (void)HC_PUSH(&modules, (module){copy, contents});
    return contents;
}

static json_t *function_name(const char *symbol) {
    static char *(*demangle)(const char *, char *, size_t *, int *);
    void *library =
        demangle || strncmp(symbol, "_Z", 2) != 0 ? NULL : dlopen("libstdc++.so.6", RTLD_NOW);
    if (library) *(void **)&demangle = dlsym(library, "__cxa_demangle");
    char *plain = demangle && *symbol == '_' ? demangle(symbol, NULL, NULL, NULL) : NULL;
    json_t *name = json_string(plain ? plain : symbol);
    free(plain);
    return name;
}

static void add_frame(json_t *stack, const json_t *raw, const char *function, const char *file,
                      int line) {
    json_t *frame = json_deep_copy(raw);
    if (function) json_object_set_new(frame, "function", function_name(function));
    if (file && json_object_set_new(frame, "file", json_string(file)) == 0)
        json_object_set_new(frame, "line", json_integer(line));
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

/* One frame, and one more for each function that was inlined there. */
static void add_native_frames(json_t *stack, const json_t *raw, const char *path) {
    Dwfl_Module *m = open_module(path);
    Dwarf_Addr address = (Dwarf_Addr)json_integer_value(json_object_get(raw, "offset")), bias = 0;
    Dwarf_Die *unit = m ? unit_at(m, address, &bias) : NULL, *innermost = NULL, *scopes = NULL;
    Dwarf_Line *source = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    const char *file = source ? dwarf_linesrc(source, NULL, NULL) : NULL;
    Dwarf_Files *files;
    int line = 0, count = 0;
    if (source) dwarf_lineno(source, &line);
    if (source && dwarf_getscopes(unit, address - bias, &innermost) > 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        count = dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < count; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
        add_frame(stack, raw, dwarf_diename(&scopes[i]), file, line);
        file = dwarf_filesrc(files, attribute(&scopes[i], DW_AT_call_file), NULL, NULL);
        line = (int)attribute(&scopes[i], DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
    add_frame(stack, raw, m ? dwfl_module_addrname(m, address) : NULL, file, line);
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

json_t *symbolise(const json_t *stack) {
    json_t *result = json_array(), *frame;
    bool has_python = json_object_get(json_array_get(stack, json_array_size(stack) - 1), "file");
    bool is_past_the_program = false;
    size_t i;
    json_array_foreach(stack, i, frame) {
        const char *path = text_of(frame, "module");
        if (!*path && !is_ours(text_of(frame, "file"))) json_array_append(result, frame);
        if (!*path || is_ours(path) || strstr(path, "/libasan.so")) continue;
        /* Frames in the C library matter only where it made the access. */
        bool is_libc = strstr(path, "/libc.so");
        is_past_the_program |= has_python && is_interpreter(path);
        if (!is_past_the_program && !(is_libc && i > 0)) add_native_frames(result, frame, path);
        is_past_the_program |=
            strcmp(text_of(json_array_get(result, json_array_size(result) - 1), "function"),
                   "main") == 0;
    }
    return result;
}
