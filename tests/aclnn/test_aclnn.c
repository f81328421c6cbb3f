/* The contract around the operators. test_aclnn.py checks their values. */
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_fused_infer_attention_score_v2.h"
#include "aclnnop/aclnn_group_norm.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_moe_token_permute.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_split_with_size.h"
#include "aclnnop/level2/aclnn_softmax.h"
#include "support.h"

enum { NULL_ARGUMENT = ACLNN_ERR_PARAM_NULLPTR, INVALID = ACLNN_ERR_PARAM_INVALID };

#define DIMS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define FOUR(...) ((const float[4]){__VA_ARGS__})

static aclTensor *dense(aclDataType dtype, void *data, const int64_t *dims, size_t rank) {
    return aclCreateTensor(dims, rank, dtype, NULL, 0, ACL_FORMAT_ND, dims, rank, data);
}

static aclTensor *vector(void *data, int64_t length) {
    return dense(ACL_FLOAT, data, DIMS(length));
}

static float *upload(const void *values, size_t size) {
    float *memory = new_device(size);
    OK(aclrtMemcpy(memory, size, values, size, ACL_MEMCPY_HOST_TO_DEVICE));
    return memory;
}

static float *four(const float *values) {
    return upload(values, 4 * sizeof(float));
}

static void expect_four(const void *memory, const float *expected) {
    float actual[4];
    OK(aclrtMemcpy(actual, sizeof actual, memory, sizeof actual, ACL_MEMCPY_DEVICE_TO_HOST));
    assert_memory_equal(actual, expected, sizeof actual);
}

static uint64_t size;
static aclOpExecutor *executor;

TEST(descriptors_give_back_what_they_were_given) {
    aclTensor *t = aclCreateTensor(DIMS(2, 3), ACL_INT16, (int64_t[]){1, 2}, 5, ACL_FORMAT_NCHW,
                                   DIMS(11), &size);
    int64_t offset;
    aclFormat format;
    aclDataType dtype;
    void *address;
    OK(aclGetViewOffset(t, &offset));
    OK(aclGetFormat(t, &format));
    OK(aclGetDataType(t, &dtype));
    OK(aclGetRawTensorAddr(t, &address));
    assert_true(offset == 5 && format == ACL_FORMAT_NCHW && dtype == ACL_INT16 && address == &size);
    OK(aclInitTensor(t, DIMS(4), ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, DIMS(4), NULL));
    OK(aclSetRawTensorAddr(t, &offset));
    OK(aclGetDataType(t, &dtype));
    OK(aclGetRawTensorAddr(t, &address));
    assert_true(dtype == ACL_FLOAT && address == &offset);

    aclFloatArray *reals = aclCreateFloatArray(FOUR(0), 4);
    aclBoolArray *flags = aclCreateBoolArray((bool[]){true, false}, 2);
    aclIntArray *none = aclCreateIntArray(NULL, 0);
    uint64_t sizes[3];
    OK(aclGetFloatArraySize(reals, &sizes[0]));
    OK(aclGetBoolArraySize(flags, &sizes[1]));
    OK(aclGetIntArraySize(none, &sizes[2]));
    assert_true(sizes[0] == 4 && sizes[1] == 2 && sizes[2] == 0);
    FAILS(aclDestroyIntArray((aclIntArray *)reals), INVALID, "integer array");
    OK(aclDestroyFloatArray(reals));
    OK(aclDestroyBoolArray(flags));
    OK(aclDestroyIntArray(none));
    OK(aclDestroyTensor(t));
    FAILS(aclDestroyTensor(t), INVALID, "tensor");
    OK(aclDestroyTensor(NULL));
    assert_null(aclCreateScalar(NULL, ACL_FLOAT));
    assert_null(aclCreateScalar(&size, ACL_STRING));
    assert_null(aclCreateIntArray(NULL, 2));
}

TEST(a_list_owns_its_members) {
    const aclTensor *t = vector(NULL, 1);
    const aclScalar *s = aclCreateScalar(&size, ACL_INT64);
    aclTensorList *tensors = aclCreateTensorList((const aclTensor *[]){t, t}, 2);
    aclScalarList *scalars = aclCreateScalarList(&s, 1);
    OK(aclGetTensorListSize(tensors, &size));
    assert_int_equal(size, 2);
    OK(aclGetScalarListSize(scalars, &size));
    assert_int_equal(size, 1);
    OK(aclDestroyTensorList(tensors));
    OK(aclDestroyScalarList(scalars));
    FAILS(aclDestroyTensor(t), INVALID, "tensor");
    FAILS(aclDestroyScalar(s), INVALID, "scalar");
    FAILS(aclnnMulGetWorkspaceSize(t, t, t, &size, &executor), INVALID, "self: ");
}

TEST(a_launch_spends_its_executor) {
    float *x = four(FOUR(1, 2, 3, 4));
    aclTensor *t = vector(x, 4);
    aclrtStream stream = new_stream();
    FAILS(aclnnMulGetWorkspaceSize(t, t, t, NULL, &executor), NULL_ARGUMENT, "workspaceSize");
    OK(aclnnMulGetWorkspaceSize(t, t, t, &size, &executor));
    assert_int_equal(size, 0);
    FAILS(aclnnAdd(NULL, 0, executor, stream), INVALID, "planned for aclnnMul");
    FAILS(aclnnMul(NULL, 0, NULL, stream), NULL_ARGUMENT, "executor");
    gate *g = block(stream);
    OK(aclnnMul(NULL, 0, executor, stream));
    FAILS(aclnnMul(NULL, 0, executor, stream), INVALID, "spends an executor");
    OK(aclDestroyTensor(t));
    expect_four(x, FOUR(1, 2, 3, 4));
    open_gate(g);
    OK(aclrtSynchronizeStream(stream));
    expect_four(x, FOUR(1, 4, 9, 16));
}

TEST(memory_is_checked_at_launch) {
    char *x = new_device(64), *workspace = new_device(4096);
    float on_stack[4];
    aclTensor *in = dense(ACL_FLOAT16, NULL, DIMS(8)), *out = vector(new_device(32), 8);
    OK(aclnnSoftmaxGetWorkspaceSize(in, 0, out, &size, &executor));
    assert_in_range(size, 1, 4096);
    FAILS(aclnnSoftmax(workspace, size, executor, NULL), NULL_ARGUMENT, "data of self is NULL");
    OK(aclSetTensorAddr(executor, 0, in, x + 90));
    FAILS(aclnnSoftmax(workspace, size, executor, NULL), INVALID, "self: ");
    OK(aclSetTensorAddr(executor, 0, in, x + 1));
    FAILS(aclnnSoftmax(workspace, size, executor, NULL), INVALID, "not aligned for float16");
    OK(aclSetTensorAddr(executor, 0, in, on_stack));
    FAILS(aclnnSoftmax(workspace, size, executor, NULL), INVALID, "self: ");
    OK(aclSetTensorAddr(executor, 0, in, x + 48));
    FAILS(aclnnSoftmax(workspace, size - 1, executor, NULL), INVALID, "bytes are needed");
    FAILS(aclnnSoftmax(NULL, size, executor, NULL), NULL_ARGUMENT, "workspace is NULL");
    FAILS(aclnnSoftmax(workspace + 4096, size, executor, NULL), INVALID, "workspace: ");
    OK(aclSetTensorAddr(executor, 0, in, workspace + 16));
    FAILS(aclnnSoftmax(workspace, size, executor, NULL), INVALID, "workspace overlaps self");
    OK(aclSetTensorAddr(executor, 0, in, x));
    OK(aclnnSoftmax(workspace + 1, size, executor, NULL));
    OK(aclrtSynchronizeStream(NULL));
    void *result;
    OK(aclGetRawTensorAddr(out, &result));
    expect_four(result, FOUR(0.125F, 0.125F, 0.125F, 0.125F));
}

TEST(each_launch_keeps_the_addresses_it_had) {
    aclTensor *a = vector(NULL, 4), *b = vector(NULL, 4), *out = vector(NULL, 4);
    float *ones = four(FOUR(1, 1, 1, 1)), *x = four(FOUR(1, 2, 3, 4)), *y = new_device(32);
    aclrtStream stream = new_stream();
    OK(aclnnAddGetWorkspaceSize(a, b, aclCreateScalar(&(float){2}, ACL_FLOAT), out, &size,
                                &executor));
    OK(aclSetAclOpExecutorRepeatable(executor));
    gate *g = block(stream);
    OK(AclSetTensorAddr(executor, 0, a, x));
    OK(AclSetTensorAddr(executor, 1, b, ones));
    OK(AclSetTensorAddr(executor, 2, out, y));
    OK(aclnnAdd(NULL, 0, executor, stream));
    OK(aclSetInputTensorAddr(executor, 1, b, y));
    OK(aclSetOutputTensorAddr(executor, 0, out, x));
    OK(aclnnAdd(NULL, 0, executor, stream));
    OK(aclSetOutputTensorAddr(executor, 0, out, y + 1));
    FAILS(aclnnAdd(NULL, 0, executor, stream), INVALID, "out now overlaps other");
    FAILS(aclSetOutputTensorAddr(executor, 1, out, x), INVALID, "index is 1");
    FAILS(aclSetTensorAddr(executor, 0, vector(NULL, 5), x), INVALID, "planned as float32 [4]");
    OK(aclDestroyAclOpExecutor(executor));
    open_gate(g);
    OK(aclrtSynchronizeStream(stream));
    expect_four(y, FOUR(3, 4, 5, 6));
    expect_four(x, FOUR(7, 10, 13, 16));
}

TEST(rebinding_an_in_place_tensor_moves_both_its_uses) {
    aclTensor *t = vector(NULL, 4);
    float *x = four(FOUR(1, 2, 3, 4));
    OK(aclnnInplaceMulsGetWorkspaceSize(t, aclCreateScalar(&(int8_t){3}, ACL_INT8), &size,
                                        &executor));
    OK(aclSetInputTensorAddr(executor, 0, t, x));
    OK(aclnnInplaceMuls(NULL, 0, executor, NULL));
    OK(aclrtSynchronizeStream(NULL));
    expect_four(x, FOUR(3, 6, 9, 12));
}

TEST(list_members_can_be_rebound) {
    float *x = four(FOUR(1, 2, 3, 4)), *y = new_device(16), *z = new_device(16);
    aclTensorList *parts =
        aclCreateTensorList((const aclTensor *[]){vector(NULL, 1), vector(NULL, 3)}, 2);
    OK(aclnnCatGetWorkspaceSize(parts, 0, vector(y, 4), &size, &executor));
    OK(aclSetDynamicInputTensorAddr(executor, 0, 0, parts, x + 3));
    OK(aclSetDynamicTensorAddr(executor, 0, 1, parts, x));
    FAILS(aclSetDynamicTensorAddr(executor, 1, 0, parts, x), INVALID, "not a list");
    OK(aclnnCat(NULL, 0, executor, NULL));
    OK(aclnnSplitWithSizeGetWorkspaceSize(vector(y, 4), aclCreateIntArray(DIMS(1, 3)), 0, parts,
                                          &size, &executor));
    OK(aclSetDynamicOutputTensorAddr(executor, 0, 0, parts, z + 3));
    OK(AclSetDynamicOutputTensorAddr(executor, 0, 1, parts, z));
    OK(aclnnSplitWithSize(NULL, 0, executor, NULL));
    OK(aclrtSynchronizeStream(NULL));
    expect_four(y, FOUR(4, 1, 2, 3));
    expect_four(z, FOUR(1, 2, 3, 4));
}

TEST(a_captured_operator_runs_on_each_replay) {
    float *x = four(FOUR(1, 2, 3, 4));
    aclTensor *t = vector(x, 4);
    aclrtStream stream = new_stream();
    aclmdlRI graph;
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(aclnnInplaceMulGetWorkspaceSize(t, t, &size, &executor));
    OK(aclnnInplaceMul(NULL, 0, executor, stream));
    OK(aclmdlRICaptureEnd(stream, &graph));
    OK(aclDestroyTensor(t));
    for (int i = 0; i < 2; i++) OK(aclmdlRIExecuteAsync(graph, stream));
    OK(aclmdlRIDestroy(graph));
    OK(aclrtSynchronizeStream(stream));
    expect_four(x, FOUR(1, 16, 81, 256));
}

TEST(a_bad_index_fails_on_the_stream) {
    float *y = four(FOUR(7, 7, 7, 7));
    aclTensor *index = dense(ACL_INT64, upload((int64_t[]){0, 1, 9, 2}, 32), DIMS(4));
    OK(aclnnIndexSelectGetWorkspaceSize(vector(new_device(16), 4), 0, index, vector(y, 4), &size,
                                        &executor));
    OK(aclnnIndexSelect(new_device(size), size, executor, NULL));
    FAILS(aclrtSynchronizeStream(NULL), ACL_ERROR_RT_AICORE_EXCEPTION,
          "IndexSelect_Gather: index 9");
    expect_four(y, FOUR(7, 7, 7, 7));
}

TEST(what_we_lack_is_refused) {
    aclTensor *x = dense(ACL_FLOAT16, NULL, DIMS(2, 2)), *w = dense(ACL_INT8, NULL, DIMS(2, 2));
    FAILS(aclnnMoeTokenPermuteGetWorkspaceSize(x, dense(ACL_INT32, NULL, DIMS(2)), 0, true, x,
                                               dense(ACL_INT32, NULL, DIMS(2)), &size, &executor),
          INVALID, "paddedMode is not supported");
    aclTensor *tiled = aclCreateTensor(DIMS(2, 2), ACL_FLOAT16, NULL, 0, ACL_FORMAT_FRACTAL_NZ,
                                       DIMS(1, 1, 16, 16), NULL);
    FAILS(aclnnMulGetWorkspaceSize(x, tiled, x, &size, &executor), INVALID, "private layout");
    aclTensor *smeared = aclCreateTensor(DIMS(2, 2), ACL_FLOAT16, (int64_t[]){0, 1}, 0,
                                         ACL_FORMAT_ND, NULL, 0, NULL);
    FAILS(aclnnMulGetWorkspaceSize(x, x, smeared, &size, &executor), INVALID, "many times");
    FAILS(aclnnMulGetWorkspaceSize(x, x, w, &size, &executor), INVALID, "cannot go in out");
    FAILS(aclnnSoftmaxGetWorkspaceSize(x, 2, x, &size, &executor), INVALID,
          "dim is 2, and must be from -2 to 1. Given: self=float16[2, 2] dim=2");
    FAILS(aclnnInit("/no/such/file"), INVALID, "/no/such/file");
    OK(aclnnInit(NULL));
    OK(aclnnFinalize());
}

/* Its scores alone would take 16 GiB. */
TEST(long_attention_needs_little_workspace) {
    const aclTensor *t = dense(ACL_FLOAT16, NULL, DIMS(1, 1, 65536, 64));
    aclTensorList *list = aclCreateTensorList(&t, 1);
    OK(aclnnFusedInferAttentionScoreV2GetWorkspaceSize(
        t, list, list, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 1, 0, 0, "BNSD", 0, 0, 0, 0, 0, false, 0,
        0, dense(ACL_FLOAT16, NULL, DIMS(1, 1, 65536, 64)), NULL, &size, &executor));
    assert_true(size < MIB * (size_t)sysconf(_SC_NPROCESSORS_CONF));
    OK(aclDestroyAclOpExecutor(executor));
}

/* ggml counts elements for bytes when it places these two. */
TEST(statistics_may_be_misaligned) {
    char *statistics = new_device(64);
    aclTensor *x = dense(ACL_FLOAT, upload((float[]){1, 3, 2, 6, 0, 8, -4, 12}, 32), DIMS(1, 4, 2));
    OK(aclnnGroupNormGetWorkspaceSize(x, NULL, NULL, 1, 4, 2, 4, 0, x, vector(statistics + 1, 4),
                                      vector(statistics + 18, 4), &size, &executor));
    OK(aclnnGroupNorm(new_device(size), size, executor, NULL));
    OK(aclrtSynchronizeStream(NULL));
    expect_four(statistics + 1, FOUR(2, 4, 4, 4));
    expect_four(statistics + 18, FOUR(1, 0.5F, 0.25F, 0.125F));
}

/* ggml sums into a vector of one, and pools from a buffer that runs on into the workspace. */
TEST(what_ggml_relies_on) {
    float *x = four(FOUR(1, 2, 3, 4)), *y = new_device(16);
    aclTensor *image = dense(ACL_FLOAT, x, DIMS(1, 2, 1, 2));
    aclIntArray *window = aclCreateIntArray(DIMS(1, 2)), *none = aclCreateIntArray(NULL, 0);
    OK(aclnnMaxPoolGetWorkspaceSize(image, window, none, 0, none, none, 0,
                                    dense(ACL_FLOAT, y, DIMS(1, 2, 1, 1)), &size, &executor));
    OK(aclnnMaxPool(NULL, 0, executor, NULL));
    OK(aclnnReduceSumGetWorkspaceSize(image, none, false, ACL_FLOAT, vector(y + 3, 1), &size,
                                      &executor));
    OK(aclnnReduceSum(new_device(size), size, executor, NULL));
    OK(aclrtSynchronizeStream(NULL));
    expect_four(y, FOUR(2, 4, 0, 10));
}

SUITE(CASE(descriptors_give_back_what_they_were_given), CASE(a_list_owns_its_members),
      CASE(a_launch_spends_its_executor), CASE(memory_is_checked_at_launch),
      CASE(each_launch_keeps_the_addresses_it_had),
      CASE(rebinding_an_in_place_tensor_moves_both_its_uses), CASE(list_members_can_be_rebound),
      CASE(a_captured_operator_runs_on_each_replay), CASE(a_bad_index_fails_on_the_stream),
      CASE(what_we_lack_is_refused), CASE(long_attention_needs_little_workspace),
      CASE(statistics_may_be_misaligned), CASE(what_ggml_relies_on))
