/* Runs any .om model on made-up inputs, and prints its outputs and its time.
 *
 *     cc run_model.c -I$ASCEND_HOME_PATH/include -L$ASCEND_HOME_PATH/lib64 -lascendcl
 *     ./a.out model.om
 */
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"

enum { TIMED_RUNS = 10, SHOWN_VALUES = 10 };

static void check(aclError status) {
    if (status == ACL_SUCCESS) return;
    fprintf(stderr, "%s\n", aclGetRecentErrMsg());
    exit(EXIT_FAILURE);
}

static void *add_buffer(aclmdlDataset *dataset, size_t size) {
    void *memory;
    check(aclrtMalloc(&memory, size ? size : 1, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(memory, size)));
    return memory;
}

static void free_dataset(aclmdlDataset *dataset) {
    for (size_t i = 0; i < aclmdlGetDatasetNumBuffers(dataset); i++) {
        aclDataBuffer *buffer = aclmdlGetDatasetBuffer(dataset, i);
        check(aclrtFree(aclGetDataBufferAddr(buffer)));
        check(aclDestroyDataBuffer(buffer));
    }
    check(aclmdlDestroyDataset(dataset));
}

/* Floats get a ramp and integers get 1, which is a valid token, mask and index in most models. */
static void upload_input(void *device, size_t size, aclDataType type) {
    void *host;
    size_t width = aclDataTypeSize(type);
    check(aclrtMallocHost(&host, size + 1));
    check(aclrtMemset(host, size, 0, size));
    for (size_t i = 0; i < size / width; i++) {
        float ramp = (float)(i % 101) / 100;
        if (type == ACL_FLOAT)
            ((float *)host)[i] = ramp;
        else if (type == ACL_FLOAT16)
            ((aclFloat16 *)host)[i] = aclFloatToFloat16(ramp);
        else
            ((char *)host)[i * width] = 1;
    }
    check(aclrtMemcpy(device, size, host, size, ACL_MEMCPY_HOST_TO_DEVICE));
    check(aclrtFreeHost(host));
}

static void print_output(aclmdlDesc *desc, aclmdlDataset *outputs, size_t index) {
    aclmdlIODims dims;
    check(aclmdlGetOutputDims(desc, index, &dims));
    printf("%s [", dims.name);
    for (size_t d = 0; d < dims.dimCount; d++)
        printf("%s%lld", d ? ", " : "", (long long)dims.dims[d]);
    printf("]:");

    union {
        float f32[SHOWN_VALUES];
        aclFloat16 f16[SHOWN_VALUES];
        int32_t i32[SHOWN_VALUES];
        int64_t i64[SHOWN_VALUES];
    } first;
    aclDataType type = aclmdlGetOutputDataType(desc, index);
    size_t width = aclDataTypeSize(type), count = aclmdlGetOutputSizeByIndex(desc, index) / width;
    size_t shown = count < SHOWN_VALUES ? count : SHOWN_VALUES;
    void *device = aclGetDataBufferAddr(aclmdlGetDatasetBuffer(outputs, index));
    check(aclrtMemcpy(&first, sizeof first, device, shown * width, ACL_MEMCPY_DEVICE_TO_HOST));
    for (size_t i = 0; i < shown; i++) {
        if (type == ACL_FLOAT) printf(" %.5g", first.f32[i]);
        if (type == ACL_FLOAT16) printf(" %.4g", aclFloat16ToFloat(first.f16[i]));
        if (type == ACL_INT32) printf(" %d", first.i32[i]);
        if (type == ACL_INT64) printf(" %lld", (long long)first.i64[i]);
    }
    puts(shown < count ? " ..." : "");
}

static float milliseconds_per_run(uint32_t model, aclmdlDataset *inputs, aclmdlDataset *outputs) {
    aclrtEvent start, end;
    float elapsed;
    check(aclrtCreateEvent(&start));
    check(aclrtCreateEvent(&end));
    check(aclmdlExecuteAsync(model, inputs, outputs, NULL)); /* to warm up */
    check(aclrtRecordEvent(start, NULL));
    for (int i = 0; i < TIMED_RUNS; i++) check(aclmdlExecuteAsync(model, inputs, outputs, NULL));
    check(aclrtRecordEvent(end, NULL));
    check(aclrtSynchronizeStream(NULL));
    check(aclrtEventElapsedTime(&elapsed, start, end));
    check(aclrtDestroyEvent(start));
    check(aclrtDestroyEvent(end));
    return elapsed / TIMED_RUNS;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL.om\n", argv[0]);
        return EXIT_FAILURE;
    }
    uint32_t model;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclmdlLoadFromFile(argv[1], &model));
    aclmdlDesc *desc = aclmdlCreateDesc();
    check(aclmdlGetDesc(desc, model));

    aclmdlDataset *inputs = aclmdlCreateDataset(), *outputs = aclmdlCreateDataset();
    for (size_t i = 0; i < aclmdlGetNumInputs(desc); i++) {
        size_t size = aclmdlGetInputSizeByIndex(desc, i);
        upload_input(add_buffer(inputs, size), size, aclmdlGetInputDataType(desc, i));
    }
    for (size_t i = 0; i < aclmdlGetNumOutputs(desc); i++)
        add_buffer(outputs, aclmdlGetOutputSizeByIndex(desc, i));

    float milliseconds = milliseconds_per_run(model, inputs, outputs);
    for (size_t i = 0; i < aclmdlGetNumOutputs(desc); i++) print_output(desc, outputs, i);
    printf("%.3f ms per run on this CPU\n", milliseconds);

    free_dataset(inputs);
    free_dataset(outputs);
    check(aclmdlDestroyDesc(desc));
    check(aclmdlUnload(model));
    check(aclrtResetDevice(0));
    check(aclFinalize());
    return EXIT_SUCCESS;
}
