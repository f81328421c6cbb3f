/* What one execution costs apart from its arithmetic, beside ONNX Runtime's C interface.
 * usage: bench_tiny ADD.om ADD.onnx libonnxruntime.so, where the model adds "a" and "b" into "y" */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

enum { RUNS = 20000, COUNT = 4 };
enum { A, B, Y, PORTS };

/* Its Python package has the library and no header. Places in its table never change. */
enum { CREATE_ENV = 3, DISABLE_TELEMETRY = 6, CREATE_SESSION = 7, RUN = 9, CREATE_OPTIONS = 10 };
enum { SET_THREADS = 24, WRAP_TENSOR = 49, CREATE_CPU_MEMORY = 69 };
enum { ERRORS_ONLY = 3, FLOAT32 = 1 };
static void (*const *table)(void);
#define PEER(entry, parameters, ...) check(((void *(*)parameters)table[entry])(__VA_ARGS__) != NULL)

static float values[PORTS][COUNT] = {{1, 2, 3, 4}, {10, 20, 30, 40}};
static void *session, *tensors[PORTS], *addresses[PORTS];
static uint32_t model;
static aclmdlDataset *inputs, *outputs;

static void load_ours(const char *path) {
    check(aclrtSetDevice(0));
    check(aclmdlLoadFromFile(path, &model));
    inputs = aclmdlCreateDataset();
    outputs = aclmdlCreateDataset();
    for (int i = 0; i < PORTS; i++) {
        size_t size = sizeof values[i];
        check(aclrtMalloc(&addresses[i], size, ACL_MEM_MALLOC_HUGE_FIRST));
        check(aclrtMemcpy(addresses[i], size, values[i], size, ACL_MEMCPY_HOST_TO_DEVICE));
        check(aclmdlAddDatasetBuffer(i == Y ? outputs : inputs,
                                     aclCreateDataBuffer(addresses[i], size)));
    }
}

static void load_peer(const char *path, const char *library) {
    typedef const struct {
        void (*const *(*get_table)(uint32_t version))(void);
    } * entry_point(void);
    void *handle = dlopen(library, RTLD_NOW), *environment, *options, *memory;
    if (!handle) errx(EXIT_FAILURE, "%s", dlerror());

    table = ((entry_point *)dlsym(handle, "OrtGetApiBase"))()->get_table(1);
    PEER(CREATE_ENV, (int, const char *, void **), ERRORS_ONLY, "bench", &environment);
    PEER(DISABLE_TELEMETRY, (void *), environment);
    PEER(CREATE_OPTIONS, (void **), &options);
    PEER(SET_THREADS, (void *, int), options, 1);
    PEER(CREATE_SESSION, (void *, const char *, void *, void **), environment, path, options,
         &session);
    PEER(CREATE_CPU_MEMORY, (int, int, void **), 0, 0, &memory);
    for (int i = 0; i < PORTS; i++)
        PEER(WRAP_TENSOR, (void *, void *, size_t, int64_t *, size_t, int, void **), memory,
             values[i], sizeof values[i], &(int64_t){COUNT}, 1, FLOAT32, &tensors[i]);
}

static double ours(void) {
    double start = now_ns();
    for (int i = 0; i < RUNS; i++) check(aclmdlExecute(model, inputs, outputs));
    return (now_ns() - start) / RUNS;
}

static double peer(void) {
    static const char *names[] = {"a", "b", "y"};
    double start = now_ns();
    for (int i = 0; i < RUNS; i++)
        PEER(RUN, (void *, void *, const char **, void **, size_t, const char **, size_t, void **),
             session, NULL, names, tensors, Y, names + Y, 1, tensors + Y);
    return (now_ns() - start) / RUNS;
}

int main(int argc, char **argv) {
    if (argc != 4) return usage("bench_tiny ADD.om ADD.onnx LIBRARY");
    load_ours(argv[1]);
    load_peer(argv[2], argv[3]);
    print_header("ONNX Runtime");
    compare("One execution of a tiny Add model, from C", ours, peer);

    float sums[COUNT];
    check(aclrtMemcpy(sums, sizeof sums, addresses[Y], sizeof sums, ACL_MEMCPY_DEVICE_TO_HOST));
    for (int i = 0; i < COUNT; i++)
        check(sums[i] != values[A][i] + values[B][i] || sums[i] != values[Y][i]);
    return 0;
}
