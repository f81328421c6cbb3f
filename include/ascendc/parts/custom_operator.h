/* What the aclnn functions that build_custom_op writes are made of. The first runs the operator's
 * tiling function, and the second launches the kernel that was built for the tensors' types. */
#pragma once

#include <memory>

#include "../register/op_def_registry.h"

namespace hostcann {

/* Calls a kernel, with arguments that a request replaces. */
using Entry = void (*)();

/* One build of the kernel. */
struct Variant {
    Entry (*find)(uint64_t tiling_key); /* NULL if nothing was built for the key */
    std::vector<int> dtypes;            /* of each input, and then each output */
};

class OperatorCall {
  public:
    explicit OperatorCall(const char *name) : op_(operators().at(name)) {
        context_.name = name;
        context_.tiling.Reserve(USUAL_TILING_BYTES);
    }

    /* Each of these adds the next of its kind. */
    void input(const void *handle) {
        add_port(op_.inputs, context_.inputs, handle);
    }
    void output(const void *handle) {
        add_port(op_.outputs, context_.outputs, handle);
    }
    template <class T> void number(T value) {
        uint64_t &word = numbers_.emplace_back();
        std::memcpy(&word, &value, sizeof value);
        context_.attributes.values.push_back(&word);
    }
    void text(const char *value) {
        context_.attributes.values.push_back(value ? value : next_attribute().default_text.c_str());
    }
    void list(const void *handle, hc_asc_list_kind kind) {
        const ops::OpAttrDef &attribute = next_attribute();
        gert::ContinuousVector &list = lists_.emplace_back();
        list = {attribute.default_integers.data(), attribute.default_integers.size()};
        if (kind == HC_LIST_OF_FLOATS)
            list = {attribute.default_floats.data(), attribute.default_floats.size()};
        if (handle && !hc_asc_list_items(handle, kind, &list.items, &list.count))
            refuse(attribute.name + " is not an array of the right kind");
        context_.attributes.values.push_back(&list);
    }

    /* It takes over the call, and gives an aclnnStatus. */
    static int32_t prepare(OperatorCall *call, const std::vector<Variant> &variants,
                           const char *first_name, const char *second_name,
                           uint64_t *workspace_size, void *executor) {
        if (call->refusal_.empty()) call->choose(variants);
        if (call->refusal_.empty()) call->tile();
        if (call->refusal_.empty()) call->find_kernel();

        hc_asc_plan plan = {second_name,
                            call->refusal_.empty() ? nullptr : call->refusal_.c_str(),
                            0,
                            call,
                            [](void *self, void *workspace, void *stream) {
                                return static_cast<OperatorCall *>(self)->launch(workspace, stream);
                            },
                            [](void *self) { delete static_cast<OperatorCall *>(self); }};
        for (size_t size : call->context_.workspace_sizes) plan.workspace_size += size;
        return hc_asc_executor_create(first_name, &plan, workspace_size,
                                      static_cast<void **>(executor));
    }

  private:
    static constexpr size_t USUAL_TILING_BYTES = 64 << 10;

    struct Port {
        const ops::OpParamDef *definition;
        std::vector<gert::Tensor> tensors;
    };

    const ops::OpDef &op_;
    gert::TilingContext context_;
    std::vector<Port> ports_;
    std::deque<uint64_t> numbers_;
    std::deque<gert::ContinuousVector> lists_;
    std::string refusal_;
    const Variant *variant_ = nullptr;
    Entry kernel_ = nullptr;

    void refuse(const std::string &reason) {
        if (refusal_.empty()) refusal_ = reason;
    }
    const ops::OpAttrDef &next_attribute() const {
        return op_.attributes[context_.attributes.values.size()];
    }

    gert::Tensor describe(const ops::OpParamDef &port, const void *handle) {
        hc_asc_description d = {};
        if (!hc_asc_describe(handle, &d))
            refuse(port.name + (handle ? " is not a tensor" : " is NULL"));
        if (!d.is_contiguous && !port.takes_any_strides) refuse(port.name + " must be contiguous");

        gert::Tensor tensor = {{}, ge::DataType(d.dtype), ge::Format(d.format), d.data};
        for (size_t axis = 0; axis < d.rank; axis++) tensor.shape.AppendDim(d.dims[axis]);
        return tensor;
    }

    void add_port(const std::deque<ops::OpParamDef> &definitions, gert::Ports &side,
                  const void *handle) {
        const ops::OpParamDef &port = definitions[side.tensors.size()];
        const void *members = &handle;
        size_t count = handle || port.option != ops::OPTIONAL ? 1 : 0;
        if (port.option == ops::DYNAMIC &&
            !hc_asc_list_items(handle, HC_LIST_OF_TENSORS, &members, &count))
            refuse(port.name + " is not a list of tensors");

        std::vector<gert::Tensor> &tensors = side.tensors.emplace_back();
        for (size_t i = 0; i < count; i++)
            tensors.push_back(describe(port, static_cast<const void *const *>(members)[i]));
        ports_.push_back({&port, tensors});
    }

    void choose(const std::vector<Variant> &variants) {
        for (const Variant &variant : variants) {
            bool fits = true;
            for (size_t i = 0; i < ports_.size(); i++)
                for (const gert::Tensor &tensor : ports_[i].tensors)
                    fits &= tensor.dtype == variant.dtypes[i];
            if (!fits) continue;
            variant_ = &variant;
            return;
        }

        std::string given;
        for (const Port &port : ports_) {
            if (port.tensors.empty()) continue;
            const char *type = "another type";
#define HC_ROW(name, number, bits, kernel_type)                                                    \
    if (port.tensors[0].dtype == number) type = #name;
            HC_GE_TYPES(HC_ROW)
#undef HC_ROW
            given += (given.empty() ? "" : ", ") + port.definition->name + " is " + type;
        }
        refuse("its OpDef does not list these types together: " + given);
    }

    void tile() {
        if (!op_.core.tiling) return refuse("its OpDef sets no tiling function");
        if (op_.core.tiling(&context_) != ge::GRAPH_SUCCESS)
            return refuse("its tiling function failed");
        if (context_.tiling.GetDataSize() > context_.tiling.GetCapacity())
            refuse("its tiling data has more than " +
                   std::to_string(context_.tiling.GetCapacity()) + " bytes");
    }

    void find_kernel() {
        kernel_ = variant_->find(context_.key);
        if (!kernel_) refuse("its tiling function chose a key that ASCENDC_TPL_SEL does not list");
    }

    /* As ListTensorDesc reads it. */
    static std::vector<uint64_t> encode_list(const std::vector<gert::Tensor> &tensors) {
        std::vector<uint64_t> words(1);
        for (const gert::Tensor &tensor : tensors) {
            words.push_back(uint64_t(tensors.size()) << 32 | tensor.shape.GetDimNum());
            for (size_t axis = 0; axis < tensor.shape.GetDimNum(); axis++)
                words.push_back(uint64_t(tensor.shape[axis]));
        }
        words[0] = words.size() * sizeof(uint64_t);
        for (const gert::Tensor &tensor : tensors) words.push_back(uintptr_t(tensor.address));
        return words;
    }

    int32_t launch(void *workspace, void *stream) {
        static void *const absent = nullptr;
        auto address = [](void *const &pointer) {
            return hc_asc_argument{HC_BY_ADDRESS, &pointer, sizeof pointer};
        };
        std::vector<hc_asc_argument> arguments, members;
        std::deque<std::vector<uint64_t>> lists;
        for (const Port &port : ports_) {
            if (port.definition->option != ops::DYNAMIC) {
                arguments.push_back(port.tensors.empty() ? address(absent)
                                                         : address(port.tensors[0].address));
                continue;
            }
            const std::vector<uint64_t> &words = lists.emplace_back(encode_list(port.tensors));
            arguments.push_back({HC_BY_COPY, words.data(), words.size() * sizeof(uint64_t)});
            for (const gert::Tensor &tensor : port.tensors)
                members.push_back(address(tensor.address));
        }
        arguments.push_back(address(workspace));
        arguments.push_back({HC_BY_COPY, context_.tiling.GetData(), context_.tiling.GetDataSize()});
        arguments.insert(arguments.end(), members.begin(), members.end());

        hc_asc_request request = {context_.blocks,  stream, context_.key, arguments.data(),
                                  arguments.size(), true,   false,        0,
                                  nullptr};
        hc_asc_request_begin(&request);
        kernel_();
        hc_asc_request_end(&request);
        return request.code;
    }
};

} // namespace hostcann
