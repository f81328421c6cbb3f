#include <mutex>

#include "api/ge_call.h"
#include "ge/ge_ir_build.h"

namespace ge {
namespace {

struct Session {
    std::mutex lock;
    Options options;
};

/* Never destroyed, since clients finalise from destructors of their own. */
Session &session() {
    static auto *const only = new Session;
    return *only;
}

Options global_options() {
    std::lock_guard<std::mutex> guard(session().lock);
    return session().options;
}

void set_global_options(Options options) {
    std::lock_guard<std::mutex> guard(session().lock);
    session().options.swap(options);
}

/* The deleter of a model's bytes, which belong to its image. */
class ImageOwner {
  public:
    explicit ImageOwner(hcModelImage image) : image_(image) {}

    hcModelImage image() const {
        return image_;
    }

    void operator()(const uint8_t *) const {
        hcModelDestroy(image_);
    }

  private:
    hcModelImage image_;
};

aclError build(const GraphImpl &graph, const Options &build_options, ModelBufferData &model) {
    Options global = global_options();
    std::vector<hcOption> options;
    append_options(global, options);
    append_options(graph.parser_options, options);
    append_options(build_options, options);

    hcModelImage image = nullptr;
    const char *onnx = graph.onnx.empty() ? nullptr : graph.onnx.data();
    aclError error =
        hcModelConvertOnnxFromMem(onnx, graph.onnx.size(), options.data(), options.size(), &image);
    if (error != ACL_SUCCESS) return error;

    const void *data = nullptr;
    size_t size = 0;
    error = hcModelGetData(image, &data, &size);
    model.data.reset(static_cast<uint8_t *>(const_cast<void *>(data)), ImageOwner(image));
    model.length = size;
    return error;
}

} // namespace

graphStatus aclgrphBuildInitialize(Options &global_options) {
    return status_of([&] {
        aclError error = check_options(global_options);
        if (error == ACL_SUCCESS) set_global_options(global_options);
        return error;
    });
}

void aclgrphBuildFinalize() {
    set_global_options({});
}

graphStatus aclgrphBuildModel(const Graph &graph, const Options &build_options,
                              ModelBufferData &model) {
    return status_of([&] {
        const GraphImpl empty, *filled = GraphImpl::of(graph);
        return build(filled ? *filled : empty, build_options, model);
    });
}

graphStatus aclgrphSaveModel(const char *output_file, const ModelBufferData &model) {
    return status_of([&] {
        const auto *owner = std::get_deleter<ImageOwner>(model.data);
        std::string path = std::string(output_file ? output_file : "") + ".om";
        return hcModelSave(owner ? owner->image() : nullptr, output_file ? path.c_str() : nullptr);
    });
}

} // namespace ge
