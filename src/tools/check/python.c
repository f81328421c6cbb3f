/* PyTorch lets go of Python's lock for each operator, and takes locks of its own. Taking Python's
 * under those could deadlock, and the public interface to frames needs it. But a thread's frames
 * stand still while it is in a call, so they are read where each version of CPython keeps them.
 * Only functions that change nothing are called. */
#include "tools/check/python.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/json.h"
#include "tools/check/channel.h"
#include "tools/check/line_table.h"
#include "tools/check/paths.h"

enum { DEEPEST = 160, MOST_STACKS = 1 << 17, LONGEST_NAME = 1024 };
enum { NONE = -1, LINE_TABLE = 136, OWNED_BY_INTERPRETER = 3, REFERENCE_TAGS = 3 };

/* Offsets in bytes, from each version's headers. */
typedef struct layout {
    int minor_version;
    int cframe, current_frame; /* from the thread's state, through a C frame if it has one */
    int code, previous, position, owner;             /* in a frame */
    int file, name, names, first_line, instructions; /* in a code object */
} layout;

// clang-format off
static const layout layouts[] = {
    /*   thread      frame               code */
    {9,  NONE, 24,   32, 24, 104, NONE,  104, 112, 64, 40, NONE},
    {10, NONE, 24,   32, 24, 96,  NONE,  104, 112, 64, 40, NONE},
    {11, 56,   8,    32, 48, 56,  69,    112, 120, 32, 72, 184},
    {12, 56,   0,    0,  8,  56,  70,    112, 120, 32, 68, 192},
    {13, NONE, 72,   0,  8,  56,  70,    112, 120, 32, 68, 200},
    {14, NONE, 72,   0,  8,  56,  74,    112, 120, 32, 68, 208},
    {15, NONE, 72,   0,  8,  56,  74,    112, 120, 32, 68, 208},
};

#define FUNCTIONS(X) \
    X(const char *, Py_GetVersion, void) X(int, Py_IsInitialized, void) \
    X(void *, PyGILState_GetThisThreadState, void) \
    X(int, PyFrame_GetLineNumber, const void *) X(const char *, PyBytes_AsString, const void *) \
    X(ssize_t, PyBytes_Size, const void *) \
    X(ssize_t, PyTuple_Size, const void *) X(void *, PyTuple_GetItem, const void *, ssize_t) \
    X(ssize_t, PyUnicode_GetLength, const void *) \
    X(uint32_t, PyUnicode_ReadChar, const void *, ssize_t) \
    X(int, PyUnicode_CompareWithASCIIString, const void *, const char *)
// clang-format on

#define X(result, name, ...) static result (*name)(__VA_ARGS__);
FUNCTIONS(X)
#undef X

static const layout *python;
static uintptr_t runtime_start, runtime_size;
static atomic_size_t stack_count;

static void find_runtime(void) {
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    if (!runtime || !dladdr1(runtime, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol) return;
    runtime_start = (uintptr_t)runtime;
    runtime_size = symbol->st_size;
}

void hc_python_find(void) {
    bool has_all = true;
#define X(result, name, ...) has_all &= (*(void **)&name = dlsym(RTLD_DEFAULT, #name)) != NULL;
    FUNCTIONS(X)
#undef X
    if (!has_all) return;

    /* Builds with larger object headers have other layouts. */
    const char *version = Py_GetVersion();
    if (strstr(version, "free-threading") || dlsym(RTLD_DEFAULT, "PyModule_Create2TraceRefs"))
        return;
    long minor_version = strncmp(version, "3.", 2) == 0 ? strtol(version + 2, NULL, 10) : NONE;
    for (size_t i = 0; i < HC_COUNT(layouts); i++)
        if (layouts[i].minor_version == minor_version) python = &layouts[i];
    find_runtime();
}

bool hc_python_is_found(void) {
    return python != NULL;
}

bool hc_python_owns(const void *object) {
    return (uintptr_t)object - runtime_start < runtime_size;
}

/* ---- One frame ---- */

static const char *pointer_at(const char *object, int offset) {
    return *(const char *const *)(object + offset);
}

static int int_at(const char *object, int offset) {
    return *(const int *)(object + offset);
}

static const char *code_of(const char *frame) {
    return (const char *)((uintptr_t)pointer_at(frame, python->code) & ~(uintptr_t)REFERENCE_TAGS);
}

/* Of the current instruction in the code. */
static int position_of(const char *frame) {
    if (python->instructions == NONE) return int_at(frame, python->position);
    return (int)(pointer_at(frame, python->position) - code_of(frame) - python->instructions);
}

/* More than its address, which a later one may get. */
static uint64_t hash_of_code(const char *code, int position) {
    uintptr_t identity[] = {(uintptr_t)code, (uintptr_t)pointer_at(code, python->file),
                            (uintptr_t)pointer_at(code, python->name),
                            (uintptr_t)int_at(code, python->first_line), (uintptr_t)position};
    return XXH3_64bits(identity, sizeof identity);
}

static uint64_t hash_of(const char *frame) {
    return hash_of_code(code_of(frame), position_of(frame));
}

static int line_of(const char *frame) {
    if (python->instructions == NONE) return PyFrame_GetLineNumber(frame);

    const char *code = code_of(frame);
    const void *bytes = pointer_at(code, LINE_TABLE);
    hc_line_table table = {.identity = hash_of_code(code, 0) ^ (uintptr_t)bytes,
                           .bytes = (const unsigned char *)PyBytes_AsString(bytes),
                           .size = (size_t)PyBytes_Size(bytes),
                           .first_line = int_at(code, python->first_line)};
    return hc_line_table_find(&table, position_of(frame));
}

/* As UTF-8, which Python itself would have to allocate. Gives the size, with the terminator. */
static size_t encode(const void *string, char text[LONGEST_NAME]) {
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t size = 0;
    for (ssize_t i = 0; i < PyUnicode_GetLength(string) && size + 4 < LONGEST_NAME; i++) {
        uint32_t point = PyUnicode_ReadChar(string, i);
        bool is_escaped_byte = point >= 0xDC80 && point <= 0xDCFF;
        int followers = is_escaped_byte ? 0 : (point > 0x7F) + (point > 0x7FF) + (point > 0xFFFF);
        text[size++] = (char)(leads[followers] | point >> 6 * followers);
        while (followers-- > 0) text[size++] = (char)(0x80 | (point >> 6 * followers & 0x3F));
    }
    text[size] = 0;
    return size + 1;
}

static bool mentions(const char *code, const char *name) {
    const void *names = pointer_at(code, python->names);
    for (ssize_t i = 0; i < PyTuple_Size(names); i++)
        if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, i), name) == 0) return true;
    return false;
}

static const hc_python_frame *intern_frame(const char *frame, uint64_t hash) {
    const hc_python_frame *known = hc_intern_find(hash);
    if (known) return known;

    const char *code = code_of(frame);
    char function[LONGEST_NAME], file[LONGEST_NAME];
    size_t function_size = encode(pointer_at(code, python->name), function);
    size_t file_size = encode(pointer_at(code, python->file), file);
    hc_python_frame *fresh = hc_check_alloc(sizeof *fresh + function_size + file_size);
    if (!fresh) return NULL;

    char *texts = (char *)(fresh + 1);
    *fresh = (hc_python_frame){.line = line_of(frame),
                               .function = memcpy(texts, function, function_size),
                               .file = memcpy(texts + function_size, file, file_size),
                               .is_in_program =
                                   !hc_is_package_file(file) && !hc_is_interpreter_file(file),
                               .is_in_test_runner = hc_is_test_runner_file(file),
                               .polls = mentions(code, "query") || mentions(code, "is_completed")};
    return hc_intern_add(hash, fresh);
}

/* ---- The stack ---- */

static const char *innermost_frame(void) {
    const char *state = python && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    if (state && python->cframe != NONE) state = pointer_at(state, python->cframe);
    return state ? pointer_at(state, python->current_frame) : NULL;
}

static const hc_python_stack *add_stack(uint64_t hash, const char *const *frames,
                                        const uint64_t *hashes, size_t depth) {
    if (++stack_count > MOST_STACKS) return NULL;
    hc_python_stack *stack = hc_check_alloc(sizeof *stack + depth * sizeof(void *));
    if (!stack) return NULL;

    for (size_t i = 0; i < depth; i++) {
        const hc_python_frame *frame = intern_frame(frames[i], hashes[i]);
        if (!frame || frame->is_in_test_runner) break;
        stack->frames[stack->depth++] = frame;
        stack->reaches_program |= frame->is_in_program;
    }
    return hc_intern_add(hash, stack);
}

const hc_python_stack *hc_python_stack_here(void) {
    const char *frames[DEEPEST];
    uint64_t hashes[DEEPEST];
    size_t depth = 0;
    for (const char *frame = innermost_frame(); frame && depth < DEEPEST;
         frame = pointer_at(frame, python->previous)) {
        bool has_no_code = python->owner != NONE && frame[python->owner] >= OWNED_BY_INTERPRETER;
        if (has_no_code) continue;
        frames[depth] = frame;
        hashes[depth++] = hash_of(frame);
    }
    if (depth == 0) return NULL;

    uint64_t hash = XXH3_64bits(hashes, depth * sizeof *hashes);
    const hc_python_stack *known = hc_intern_find(hash);
    return known ? known : add_stack(hash, frames, hashes, depth);
}

void hc_python_stack_describe(const hc_python_stack *stack, json_t *frames) {
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const hc_python_frame *frame = stack->frames[i];
        json_array_append_new(frames,
                              json_pack("{sososi}", "function", hc_json_string(frame->function),
                                        "file", hc_json_string(frame->file), "line", frame->line));
    }
}
