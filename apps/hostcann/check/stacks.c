#include "check/stacks.h"

#include "check/findings.h"
#include "check/symbols.h"
#include "tools/check/paths.h"

typedef struct sorting {
    json_t *own, *libraries;
    bool is_past_the_program; /* the remaining native frames are start-up code or a test runner's */
} sorting;

static bool is_ours(const char *path) {
    size_t length = strlen(library_folder());
    return (strncmp(path, library_folder(), length) == 0 && path[length] == '/') ||
           strstr(path, "/hostcann/_native.py") || strstr(path, "/libasan.so");
}

static bool is_in_library(const json_t *frame) {
    return hc_is_library_file(text_of(frame, "module")) ||
           hc_is_library_file(text_of(frame, "file"));
}

bool is_program_line(const json_t *frame) {
    const char *file = text_of(frame, "file");
    bool is_generated = *file == '<'; /* such as Python's "<string>" */
    return *file && !is_generated && number_of(frame, "line") > 0 && !is_in_library(frame);
}

static void add_frame(sorting *s, json_t *frame) {
    json_array_append(is_in_library(frame) ? s->libraries : s->own, frame);
}

static void add_native_frames(sorting *s, const json_t *recorded) {
    size_t i;
    json_t *frame;
    json_array_foreach(symbolise(recorded), i, frame) {
        const char *function = text_of(frame, "function");
        bool is_google_test = strstr(function, "testing::internal::Handle") != NULL;
        if (is_google_test || strcmp(function, "_start") == 0) s->is_past_the_program = true;
        if (s->is_past_the_program) return;

        add_frame(s, frame);
        s->is_past_the_program = strcmp(function, "main") == 0;
    }
}

/* A recorded stack has native frames, each with a module, and then any of Python's. */
static void sort_frames(sorting *s, const json_t *stack) {
    size_t i;
    json_t *frame;
    json_array_foreach(stack, i, frame) {
        const char *module = text_of(frame, "module");
        const char *path = *module ? module : text_of(frame, "file");
        if (is_ours(path)) continue;

        /* Frames in the C library matter only where it made the access. */
        bool is_libc_caller = i > 0 && strstr(module, "/libc.so");
        if (hc_is_interpreter_file(path))
            s->is_past_the_program = true;
        else if (!*module)
            add_frame(s, frame);
        else if (!s->is_past_the_program && !is_libc_caller)
            add_native_frames(s, frame);
    }
}

/* Under Python, a native frame with no source line is in a library, wherever that is installed. */
static void fold_bare_native_frames(sorting *s) {
    const json_t *outermost = json_array_get(s->own, json_array_size(s->own) - 1);
    if (!outermost || json_object_get(outermost, "module")) return;

    for (size_t i = json_array_size(s->own); i-- > 0;) {
        json_t *frame = json_array_get(s->own, i);
        if (json_object_get(frame, "file")) continue;
        json_array_insert(s->libraries, 0, frame);
        json_array_remove(s->own, i);
    }
}

void fold_stack(json_t *site, const char *key) {
    const json_t *recorded = json_object_get(site, key);
    if (!recorded) return;
    sorting s = {.own = json_array(), .libraries = json_array()};
    sort_frames(&s, recorded);
    fold_bare_native_frames(&s);

    bool has_own = json_array_size(s.own) > 0;
    json_object_set(site, key, has_own ? s.own : s.libraries);
    if (!json_object_get(site, "folded")) json_object_set_new(site, "folded", json_array());
    if (has_own) json_array_extend(json_object_get(site, "folded"), s.libraries);
    json_decref(s.own);
    json_decref(s.libraries);
}
