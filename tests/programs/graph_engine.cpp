/* Converts the ONNX model on standard input with the calls that ONNX Runtime makes.
 *
 * usage: graph_engine INPUT_SHAPE OUTPUT_NAME */
#include <iostream>
#include <iterator>

#include "acl/acl.h"
#include "ge/ge_ir_build.h"
#include "parser/onnx_parser.h"

using Options = std::map<ge::AscendString, ge::AscendString>;

static ge::graphStatus convert(const char *shape, ge::ModelBufferData &model) {
    ge::Graph graph("network");
    std::string onnx(std::istreambuf_iterator<char>(std::cin), {});
    if (auto status = ge::aclgrphParseONNXFromMem(onnx.data(), onnx.size(), {}, graph))
        return status;
    onnx.assign(onnx.size(), 0);

    Options global = {{ge::ir_option::SOC_VERSION, "Ascend310P3"},
                      {ge::ir_option::OP_SELECT_IMPL_MODE, "high_precision"}};
    if (auto status = ge::aclgrphBuildInitialize(global)) return status;
    auto status = ge::aclgrphBuildModel(graph, {{ge::ir_option::INPUT_SHAPE, shape}}, model);
    ge::aclgrphBuildFinalize();
    return status;
}

int main(int, char **argv) {
    ge::ModelBufferData model;
    if (convert(argv[1], model) != ge::GRAPH_SUCCESS || ge::aclgrphSaveModel(argv[2], model)) {
        std::cerr << aclGetRecentErrMsg() << "\n";
        return 1;
    }
    std::cout.write(reinterpret_cast<const char *>(model.data.get()),
                    static_cast<std::streamsize>(model.length));
}
