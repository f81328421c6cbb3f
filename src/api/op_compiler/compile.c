#include "acl/acl_op_compiler.h"
#include "aclop/model.h"
#include "api/aclop_call.h"

static hc_call begin_compiling(const char *function, aclopEngineType engine,
                               aclopCompileType flag) {
    hc_call call = hc_call_begin(function);
    HC_EXPECT(&call, (unsigned)engine <= ACL_ENGINE_VECTOR, "%d is not an engine", engine);
    HC_EXPECT(&call, flag == ACL_COMPILE_SYS,
              "compileFlag is %d, and only built-in operators (ACL_COMPILE_SYS) are supported",
              flag);
    return call;
}

static hc_status declare(const hc_aclop_arguments *arguments) {
    hc_arena arena = {0};
    hc_aclop_call declared;
    hc_status status = hc_aclop_decode(arguments, &arena, &declared);
    if (status == HC_OK) return hc_aclop_model_add(&declared, &arena);
    hc_arena_free(&arena);
    return status;
}

aclError aclopCompile(const char *opType, int numInputs, const aclTensorDesc *const inputDesc[],
                      int numOutputs, const aclTensorDesc *const outputDesc[],
                      const aclopAttr *attr, aclopEngineType engineType,
                      aclopCompileType compileFlag, const char *opPath) {
    (void)opPath; /* only for operators that are not built in */
    hc_call call = begin_compiling(__func__, engineType, compileFlag);
    hc_aclop_arguments arguments = {.type = opType,
                                    .inputs = HC_ACLOP_SIDE(numInputs, inputDesc, NULL),
                                    .outputs = HC_ACLOP_SIDE(numOutputs, outputDesc, NULL),
                                    .attr = attr};
    return HC_FINISH(&call, declare(&arguments));
}

aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const inputDesc[],
                                const aclDataBuffer *const inputs[], int numOutputs,
                                const aclTensorDesc *const outputDesc[],
                                aclDataBuffer *const outputs[], const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream) {
    (void)opPath;
    hc_call call = begin_compiling(__func__, engineType, compileFlag);
    hc_aclop_arguments arguments = {.type = opType,
                                    .inputs = HC_ACLOP_SIDE(numInputs, inputDesc, inputs),
                                    .outputs = HC_ACLOP_SIDE(numOutputs, outputDesc, outputs),
                                    .attr = attr};
    return hc_aclop_finish_execute(&call, &arguments, stream);
}

aclError aclopCompileAndExecuteV2(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                                  aclDataBuffer *inputs[], int numOutputs,
                                  aclTensorDesc *outputDesc[], aclDataBuffer *outputs[],
                                  aclopAttr *attr, aclopEngineType engineType,
                                  aclopCompileType compileFlag, const char *opPath,
                                  aclrtStream stream) {
    (void)opPath;
    hc_call call = begin_compiling(__func__, engineType, compileFlag);
    hc_aclop_arguments arguments = {.type = opType,
                                    .inputs = HC_ACLOP_SIDE(numInputs, inputDesc, inputs),
                                    .outputs = HC_ACLOP_SIDE(numOutputs, outputDesc, outputs),
                                    .attr = attr,
                                    .updates_outputs = true};
    return hc_aclop_finish_execute(&call, &arguments, stream);
}
