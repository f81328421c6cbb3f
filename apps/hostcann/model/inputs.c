#include "model/inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "hostcann/model.h"
#include "model/acl_try.h"
#include "model/npy.h"

enum { LOW, HIGH };                    /* of a dimension's range */
enum { NO_BOUND = -1, ANY_RANK = -2 }; /* as AscendCL reports them */
#define ALL_INPUTS SIZE_MAX

/* AscendCL has calls for each of three kinds of gear. A model has at most one kind. */
typedef struct gear_lists {
    aclmdlBatch batches;
    aclmdlHW images;
    size_t dims_count;
} gear_lists;

static hc_status list_gears(const aclmdlDesc *description, gear_lists *gears) {
    ACL_TRY(aclmdlGetDynamicBatch(description, &gears->batches));
    ACL_TRY(aclmdlGetDynamicHW(description, ALL_INPUTS, &gears->images));
    ACL_TRY(aclmdlGetInputDynamicGearCount(description, ALL_INPUTS, &gears->dims_count));
    return HC_OK;
}

hc_status inputs_begin(input_set *set, aclmdlDesc *description) {
    *set = (input_set){.description = description};
    gear_lists gears;
    HC_TRY(list_gears(description, &gears));
    set->gear_count = gears.batches.batchCount + gears.images.hwCount + gears.dims_count;

    size_t count = aclmdlGetNumInputs(description);
    if (set->gear_count) count--;
    set->arrays = hc_alloc_array(count + 1, sizeof *set->arrays);
    if (!set->arrays) return HC_NO_MEMORY;
    set->count = count;
    return HC_OK;
}

void inputs_end(input_set *set) {
    for (size_t i = 0; i < set->count; i++) array_destroy(&set->arrays[i]);
    hc_free(set->arrays);
}

static bool allows(const aclmdlIODimsRange *shapes, const hcValueInfo *info) {
    if (shapes->rangeCount != info->rank) return false;
    for (size_t d = 0; d < info->rank; d++) {
        const int64_t *range = shapes->range[d];
        if (info->dims[d] < range[LOW]) return false;
        if (range[HIGH] != NO_BOUND && info->dims[d] > range[HIGH]) return false;
    }
    return true;
}

/* As in atc's flags: "[1~8, 3, -1]". */
static shape_text format_range(const aclmdlIODimsRange *shapes) {
    assert(shapes->rangeCount <= HC_VALUE_MAX_RANK);
    shape_text shape = {"["};
    char *end = shape.text + 1;
    for (size_t d = 0; d < shapes->rangeCount; d++) {
        long long low = shapes->range[d][LOW], high = shapes->range[d][HIGH];
        bool is_free = low == 0 && high == NO_BOUND;
        if (d > 0) end = stpcpy(end, ", ");
        if (low != high && !is_free) end += sprintf(end, "%lld~", low);
        end += sprintf(end, "%lld", high);
    }
    *end = ']';
    return shape;
}

static bool takes_any_rank(const input_set *set, size_t index) {
    aclmdlIODims dims;
    return aclmdlGetInputDims(set->description, index, &dims) == ACL_SUCCESS &&
           dims.dimCount == 1 && dims.dims[0] == ANY_RANK;
}

static hc_status fit_to_model(const input_set *set, size_t index, array *given) {
    aclmdlIODimsRange shapes;
    ACL_TRY(aclmdlGetInputDimsRange(set->description, index, &shapes));
    HC_REQUIRE(takes_any_rank(set, index) || allows(&shapes, &given->info), HC_INVALID,
               "its shape is %s, and the model takes %s", format_shape(&given->info).text,
               format_range(&shapes).text);

    /* NumPy's numbers are wider than most models', and it has no bfloat16. */
    const element_type *has = element_type_of(given->info.type);
    const element_type *needs = element_type_of(aclmdlGetInputDataType(set->description, index));
    HC_REQUIRE(needs, HC_UNSUPPORTED, "a .npy file cannot hold its type");
    hc_status status = array_convert(given, needs->type);
    if (status == HC_OK) return HC_OK;
    return hc_fail_within(status, "it is %s, and the model takes %s", has->name, needs->name);
}

/* Within a gear, if the model has gears. */
static hc_status shapes_in_gear(const input_set *set, size_t gear, size_t index,
                                aclmdlIODimsRange *shapes) {
    if (set->gear_count)
        ACL_TRY(hcModelGetGearInputDimsRange(set->description, gear, index, shapes));
    else
        ACL_TRY(aclmdlGetInputDimsRange(set->description, index, shapes));
    return HC_OK;
}

/* ---- Raw files, which hold the elements and nothing else ---- */

/* Whether one shape in the range has this size, and the size alone says which. */
static bool find_shape_of_size(const aclmdlIODimsRange *shapes, size_t size, hcValueInfo *info) {
    int64_t *varying = NULL;
    info->rank = shapes->rangeCount;
    for (size_t d = 0; d < info->rank; d++) {
        bool varies = shapes->range[d][LOW] != shapes->range[d][HIGH];
        if (varies && varying) return false;
        if (varies) varying = &info->dims[d];
        info->dims[d] = varies ? 1 : shapes->range[d][LOW];
    }

    size_t unit = array_bytes(info);
    if (varying && unit > 0) *varying = (int64_t)(size / unit);
    return array_bytes(info) == size && allows(shapes, info);
}

static hc_status refuse_size(const input_set *set, size_t index, size_t size) {
    aclmdlIODimsRange shapes;
    ACL_TRY(aclmdlGetInputDimsRange(set->description, index, &shapes));
    const element_type *type = element_type_of(aclmdlGetInputDataType(set->description, index));
    return hc_fail(HC_INVALID,
                   "it is not a .npy file, and as raw data its %zu bytes are not those of exactly "
                   "one %s of %s %s",
                   size, set->gear_count ? "gear" : "shape", type ? type->name : "its type",
                   takes_any_rank(set, index) ? "of any rank" : format_range(&shapes).text);
}

static hc_status read_raw(const input_set *set, size_t index, const hc_bytes *file, array *result) {
    hcValueInfo found = {.type = ACL_DT_UNDEFINED};
    for (size_t gear = 0; gear < HC_MAX(set->gear_count, 1) && !takes_any_rank(set, index);
         gear++) {
        aclmdlIODimsRange shapes;
        hcValueInfo info = {.type = aclmdlGetInputDataType(set->description, index)};
        HC_TRY(shapes_in_gear(set, gear, index, &shapes));
        if (!find_shape_of_size(&shapes, file->size, &info)) continue;

        bool is_another =
            found.type == info.type && memcmp(found.dims, info.dims, sizeof info.dims) != 0;
        if (is_another) return refuse_size(set, index, file->size);
        found = info;
    }
    if (found.type == ACL_DT_UNDEFINED) return refuse_size(set, index, file->size);

    HC_TRY(array_create(&found, result));
    if (file->size) memcpy(result->data, file->data, file->size);
    return HC_OK;
}

/* ---- Reading and making up ---- */

static hc_status read_file(const input_set *set, size_t index, const char *path, array *result) {
    hc_bytes *file;
    HC_TRY(hc_bytes_map(path, &file));
    const char *extension = strrchr(path, '.');
    bool is_npy = npy_is_one(file) || (extension && strcmp(extension, ".npy") == 0);

    aclDataType type = aclmdlGetInputDataType(set->description, index);
    hc_status status =
        is_npy ? npy_parse_for(file, type, result) : read_raw(set, index, file, result);
    hc_release(file);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

static hc_status fail_for_input(hc_status status, const input_set *set, size_t index) {
    if (status == HC_OK) return HC_OK;
    return hc_fail_within(status, "input %zu (\"%s\")", index,
                          aclmdlGetInputNameByIndex(set->description, index));
}

hc_status inputs_read(input_set *set, char *argument) {
    size_t index = 0;
    const char *path = argument;
    char *equals = strchr(argument, '=');
    if (equals) {
        *equals = 0;
        path = equals + 1;
        ACL_TRY(aclmdlGetInputIndexByName(set->description, argument, &index));
        HC_REQUIRE(index < set->count, HC_INVALID,
                   "%s needs no --input: the gear follows from the other inputs' shapes", argument);
    } else {
        HC_REQUIRE(set->count == 1, HC_INVALID, "--input is \"%s\", and must be NAME=FILE",
                   argument);
    }

    array *input = &set->arrays[index];
    if (input->data) return fail_for_input(hc_fail(HC_INVALID, "it is given twice"), set, index);
    HC_TRY(read_file(set, index, path, input));
    return fail_for_input(fit_to_model(set, index, input), set, index);
}

static hc_status choose_gear(input_set *set) {
    for (set->gear = 0; set->gear < set->gear_count; set->gear++) {
        bool fits = true;
        for (size_t i = 0; i < set->count && fits; i++) {
            aclmdlIODimsRange shapes;
            HC_TRY(shapes_in_gear(set, set->gear, i, &shapes));
            fits = !set->arrays[i].data || allows(&shapes, &set->arrays[i].info);
        }
        if (fits) return HC_OK;
    }
    return hc_fail(HC_INVALID,
                   "the inputs' shapes are not those of any gear; atc --mode=6 lists them");
}

static void fill_with_noise(array *a, unsigned short seed) {
    unsigned short state[3] = {seed};
    size_t length = array_length(&a->info);
    for (size_t i = 0; i < length; i++) array_set_float(a, i, 2 * erand48(state) - 1);
}

/* Ones suit masks, lengths and most indices. The data starts as zeros, and is little-endian. */
static void fill_with_ones(array *a) {
    size_t item_size = aclDataTypeSize(a->info.type), length = array_length(&a->info);
    for (size_t i = 0; i < length; i++) ((uint8_t *)a->data)[i * item_size] = 1;
}

/* Each dimension is as large as it may be or, if it has no bound, as small. */
static hc_status make_up(input_set *set, size_t index) {
    const char *name = aclmdlGetInputNameByIndex(set->description, index);
    HC_REQUIRE(!takes_any_rank(set, index), HC_INVALID,
               "input \"%s\" may have any shape, so it needs an --input", name);

    aclmdlIODimsRange shapes;
    HC_TRY(shapes_in_gear(set, set->gear, index, &shapes));
    hcValueInfo info = {.type = aclmdlGetInputDataType(set->description, index),
                        .rank = shapes.rangeCount};
    for (size_t d = 0; d < info.rank; d++) {
        const int64_t *range = shapes.range[d];
        info.dims[d] = range[HIGH] == NO_BOUND ? HC_MAX(range[LOW], 1) : range[HIGH];
    }

    array *input = &set->arrays[index];
    HC_TRY(fail_for_input(array_create(&info, input), set, index));
    const element_type *type = element_type_of(info.type);
    if (type->is_float)
        fill_with_noise(input, (unsigned short)index);
    else
        fill_with_ones(input);

    printf("input \"%s\" was not given, so it is %s %s of %s\n", HC_PRINTABLE(name), type->name,
           format_shape(&info).text, type->is_float ? "random numbers" : "ones");
    return HC_OK;
}

hc_status inputs_complete(input_set *set) {
    if (set->gear_count) HC_TRY(choose_gear(set));
    for (size_t i = 0; i < set->count; i++)
        if (!set->arrays[i].data) HC_TRY(make_up(set, i));
    return HC_OK;
}

static hc_status set_dims_gear(const input_set *set, uint32_t model, aclmdlDataset *dataset) {
    aclmdlIODims *gears = hc_alloc_array(set->gear_count, sizeof *gears);
    if (!gears) return HC_NO_MEMORY;
    aclError code = aclmdlGetInputDynamicDims(set->description, ALL_INPUTS, gears, set->gear_count);
    if (code == ACL_SUCCESS)
        code = aclmdlSetInputDynamicDims(model, dataset, set->count, &gears[set->gear]);
    hc_free(gears);
    ACL_TRY(code);
    return HC_OK;
}

hc_status inputs_set_gear(const input_set *set, uint32_t model, aclmdlDataset *dataset) {
    assert(set->gear < set->gear_count);
    gear_lists gears;
    HC_TRY(list_gears(set->description, &gears));
    if (gears.dims_count) return set_dims_gear(set, model, dataset);

    if (gears.batches.batchCount) {
        uint64_t batch = gears.batches.batch[set->gear];
        ACL_TRY(aclmdlSetDynamicBatchSize(model, dataset, set->count, batch));
    } else {
        const uint64_t *size = gears.images.hw[set->gear];
        ACL_TRY(aclmdlSetDynamicHWSize(model, dataset, set->count, size[0], size[1]));
    }
    return HC_OK;
}
