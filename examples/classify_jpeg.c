/* From a JPEG to a label: DVPP decodes and resizes the picture, and the model's AIPP does the rest.
 * docs/media.md builds and runs it.
 *
 *     ./classify_jpeg model.om labels.txt picture.jpg
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/ops/acl_dvpp.h"

static void check(aclError status) {
    if (status == ACL_SUCCESS) return;
    fprintf(stderr, "%s\n", aclGetRecentErrMsg());
    exit(EXIT_FAILURE);
}

static void require(int condition, const char *path) {
    if (condition) return;
    perror(path);
    exit(EXIT_FAILURE);
}

/* Into host memory, with a zero after it. */
static char *read_file(const char *path, uint32_t *size) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, path);
    *size = (uint32_t)ftell(file);
    rewind(file);

    char *bytes = calloc((size_t)*size + 1, 1);
    require(bytes && fread(bytes, 1, *size, file) == *size, path);
    fclose(file);
    return bytes;
}

static acldvppPicDesc *create_picture(uint32_t size) {
    void *memory;
    acldvppPicDesc *picture = acldvppCreatePicDesc();
    check(acldvppMalloc(&memory, size));
    check(acldvppSetPicDescData(picture, memory));
    check(acldvppSetPicDescSize(picture, size));
    check(acldvppSetPicDescFormat(picture, PIXEL_FORMAT_YUV_SEMIPLANAR_420));
    return picture;
}

static void destroy_picture(acldvppPicDesc *picture) {
    check(acldvppFree(acldvppGetPicDescData(picture)));
    check(acldvppDestroyPicDesc(picture));
}

static acldvppPicDesc *decode(acldvppChannelDesc *channel, const char *path) {
    uint32_t size, decoded_size;
    char *jpeg = read_file(path, &size);
    check(acldvppJpegPredictDecSize(jpeg, size, PIXEL_FORMAT_YUV_SEMIPLANAR_420, &decoded_size));

    void *on_device;
    check(acldvppMalloc(&on_device, size));
    check(aclrtMemcpy(on_device, size, jpeg, size, ACL_MEMCPY_HOST_TO_DEVICE));
    free(jpeg);

    /* Once the stream has been synchronised, the description has the sides and the strides. */
    acldvppPicDesc *picture = create_picture(decoded_size);
    check(acldvppJpegDecodeAsync(channel, on_device, size, picture, NULL));
    check(aclrtSynchronizeStream(NULL));
    check(acldvppFree(on_device));
    return picture;
}

/* The model takes [1, height, width, 3]. Its width must be a multiple of 16. */
static acldvppPicDesc *resize_for(acldvppChannelDesc *channel, acldvppPicDesc *picture,
                                  const aclmdlDesc *model) {
    aclmdlIODims input;
    check(aclmdlGetInputDims(model, 0, &input));
    uint32_t height = (uint32_t)input.dims[1], width = (uint32_t)input.dims[2];

    acldvppPicDesc *resized = create_picture(width * height * 3 / 2);
    check(acldvppSetPicDescWidth(resized, width));
    check(acldvppSetPicDescHeight(resized, height));
    check(acldvppSetPicDescWidthStride(resized, width));
    check(acldvppSetPicDescHeightStride(resized, height));

    acldvppResizeConfig *config = acldvppCreateResizeConfig();
    check(acldvppVpcResizeAsync(channel, picture, resized, config, NULL));
    check(aclrtSynchronizeStream(NULL));
    check(acldvppDestroyResizeConfig(config));
    return resized;
}

static aclmdlDataset *create_dataset(void *memory, size_t size) {
    aclmdlDataset *dataset = aclmdlCreateDataset();
    check(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(memory, size)));
    return dataset;
}

static void destroy_dataset(aclmdlDataset *dataset) {
    check(aclDestroyDataBuffer(aclmdlGetDatasetBuffer(dataset, 0)));
    check(aclmdlDestroyDataset(dataset));
}

/* The class with the highest score. */
static size_t classify(uint32_t id, aclmdlDesc *model, acldvppPicDesc *picture) {
    size_t size = aclmdlGetOutputSizeByIndex(model, 0), best = 0;
    void *on_device;
    float *scores;
    check(aclrtMalloc(&on_device, size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMallocHost((void **)&scores, size));

    aclmdlDataset *input =
        create_dataset(acldvppGetPicDescData(picture), acldvppGetPicDescSize(picture));
    aclmdlDataset *output = create_dataset(on_device, size);
    check(aclmdlExecute(id, input, output));
    check(aclrtMemcpy(scores, size, on_device, size, ACL_MEMCPY_DEVICE_TO_HOST));
    for (size_t i = 1; i < size / sizeof *scores; i++)
        if (scores[i] > scores[best]) best = i;

    destroy_dataset(input);
    destroy_dataset(output);
    check(aclrtFreeHost(scores));
    check(aclrtFree(on_device));
    return best;
}

/* The file has a line for each class. */
static void print_label(const char *path, size_t class_number) {
    uint32_t size;
    char *labels = read_file(path, &size), *line = labels;
    for (size_t i = 0; i < class_number && *line; i++) {
        line += strcspn(line, "\n");
        if (*line) line++;
    }
    printf("%zu %.*s\n", class_number, (int)strcspn(line, "\r\n"), line);
    free(labels);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s MODEL.om LABELS.txt PICTURE.jpg\n", argv[0]);
        return EXIT_FAILURE;
    }
    uint32_t id;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclmdlLoadFromFile(argv[1], &id));
    aclmdlDesc *model = aclmdlCreateDesc();
    check(aclmdlGetDesc(model, id));
    acldvppChannelDesc *channel = acldvppCreateChannelDesc();
    check(acldvppCreateChannel(channel));

    acldvppPicDesc *picture = decode(channel, argv[3]);
    acldvppPicDesc *resized = resize_for(channel, picture, model);
    print_label(argv[2], classify(id, model, resized));

    destroy_picture(resized);
    destroy_picture(picture);
    check(acldvppDestroyChannel(channel));
    check(acldvppDestroyChannelDesc(channel));
    check(aclmdlDestroyDesc(model));
    check(aclmdlUnload(id));
    check(aclrtResetDevice(0));
    check(aclFinalize());
    return EXIT_SUCCESS;
}
