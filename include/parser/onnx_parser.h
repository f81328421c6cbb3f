/* Reading ONNX into a graph, for C++. Link libfmk_onnx_parser.so. */
#if !defined(HOSTCANN_ONNX_PARSER_H) && defined(__cplusplus)
#define HOSTCANN_ONNX_PARSER_H

#include <cstddef>
#include <map>

#include "../ge/ge_graph.h"

namespace ge {

/* Copies the model and the parameters, which are atc's flags. The model is read when it is built,
 * since its shapes are known only then, and so aclgrphBuildModel reports any fault in it. */
graphStatus aclgrphParseONNXFromMem(const char *buffer, size_t size,
                                    const std::map<AscendString, AscendString> &parser_params,
                                    Graph &graph);

} // namespace ge

#endif
