/* C++: what the libraries of the graph engine's interface share. */
#pragma once

#include <map>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "ge/ge_graph.h"
#include "hostcann/graph.h"

namespace ge {

using Options = std::map<AscendString, AscendString>;

struct GraphImpl {
    std::string onnx;
    Options parser_options;

    /* Null for a graph that was made with no name. */
    static const GraphImpl *of(const Graph &graph) {
        return graph.impl_.get();
    }

    static GraphImpl &for_filling(Graph &graph) {
        if (!graph.impl_) graph.impl_ = std::make_shared<GraphImpl>();
        return *graph.impl_;
    }
};

/* The result borrows the texts. Options that only choose among an NPU's kernels are left out. */
inline void append_options(const Options &options, std::vector<hcOption> &list) {
    for (const auto &[key, value] : options) {
        std::string_view name = key.GetString();
        if (name == "ge.opSelectImplmode" || name == "ge.optypelistForImplmode") continue;
        list.push_back({key.GetString(), value.GetString()});
    }
}

inline aclError check_options(const Options &options) {
    std::vector<hcOption> list;
    append_options(options, list);
    return hcModelCheckOptions(list.data(), list.size());
}

/* Runs what gives an aclError. Callers expect a status, and no exception. */
template <class Work> graphStatus status_of(Work work) {
    try {
        return work() == ACL_SUCCESS ? GRAPH_SUCCESS : GRAPH_FAILED;
    } catch (const std::bad_alloc &) {
        return GRAPH_FAILED;
    }
}

} // namespace ge
