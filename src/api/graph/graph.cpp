#include <cstring>

#include "api/ge_call.h"

namespace ge {

AscendString::AscendString(const char *name) {
    if (name) text_ = std::make_shared<std::string>(name);
}

const char *AscendString::GetString() const {
    return text_ ? text_->c_str() : "";
}

bool AscendString::operator<(const AscendString &other) const {
    return std::strcmp(GetString(), other.GetString()) < 0;
}

/* A model takes its name from the ONNX graph. */
Graph::Graph(const char *) : impl_(std::make_shared<GraphImpl>()) {}

} // namespace ge
