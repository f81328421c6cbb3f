/* Compiling a graph to an .om model, for C++. Link libge_compiler.so. After a failure,
 * aclGetRecentErrMsg has the cause. */
#if !defined(HOSTCANN_GE_IR_BUILD_H) && defined(__cplusplus)
#define HOSTCANN_GE_IR_BUILD_H

#include <map>

#include "ge_graph.h"

namespace ge {

/* Any of atc's flags is a key too. */
namespace ir_option {
static const char *const SOC_VERSION = "ge.socVersion";
static const char *const PRECISION_MODE = "ge.exec.precision_mode";
static const char *const OP_SELECT_IMPL_MODE = "ge.opSelectImplmode";
static const char *const OPTYPELIST_FOR_IMPLMODE = "ge.optypelistForImplmode";
static const char *const INPUT_SHAPE = "input_shape";
static const char *const INPUT_FORMAT = "input_format";
} // namespace ir_option

/* The bytes of an .om file, for aclmdlLoadFromMem. */
struct ModelBufferData {
    std::shared_ptr<uint8_t> data;
    uint64_t length = 0;
};

/* These options hold for every build, until aclgrphBuildFinalize. A build's own override them. */
graphStatus aclgrphBuildInitialize(std::map<AscendString, AscendString> &global_options);
void aclgrphBuildFinalize();

graphStatus aclgrphBuildModel(const Graph &graph,
                              const std::map<AscendString, AscendString> &build_options,
                              ModelBufferData &model);
/* Adds ".om" to the name. The model must be one that aclgrphBuildModel gave. */
graphStatus aclgrphSaveModel(const char *output_file, const ModelBufferData &model);

} // namespace ge

#endif
