#include "api/ge_call.h"
#include "parser/onnx_parser.h"

namespace ge {

graphStatus aclgrphParseONNXFromMem(const char *buffer, size_t size, const Options &parser_params,
                                    Graph &graph) {
    return status_of([&] {
        hcModelImage never_made = nullptr; /* the conversion names the fault */
        if (!buffer || size == 0)
            return hcModelConvertOnnxFromMem(buffer, size, nullptr, 0, &never_made);
        if (aclError error = check_options(parser_params)) return error;

        GraphImpl::for_filling(graph) = {std::string(buffer, size), parser_params};
        return ACL_SUCCESS;
    });
}

} // namespace ge
