/* OpDef, in which a custom operator's host code lists its tensors, attributes and tiling function.
 */
#pragma once

#include <deque>
#include <string>

#include "contexts.h"
#include "tilingdata_base.h"

/* A setting that only matters to a graph compiler. */
#define HC_IGNORED_SETTING(name)                                                                   \
    template <class... Values> auto &name(Values...) {                                             \
        return *this;                                                                              \
    }

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };

/* The nth types of all the ports make up the nth build of the kernel. */
struct OpParamDef {
    std::string name, followed;
    Option option = REQUIRED;
    std::vector<ge::DataType> dtypes;
    bool is_list_of_choices = false; /* any of which goes with any of another port's */
    bool takes_any_strides = false;

    OpParamDef &ParamType(Option value) {
        option = value;
        return *this;
    }
    OpParamDef &DataType(std::vector<ge::DataType> values) {
        dtypes = values;
        return *this;
    }
    OpParamDef &DataTypeList(std::vector<ge::DataType> values) {
        is_list_of_choices = true;
        return DataType(values);
    }
    OpParamDef &Follow(const char *input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) followed = input;
        return *this;
    }
    OpParamDef &IgnoreContiguous() {
        takes_any_strides = true;
        return *this;
    }
    OpParamDef &AutoContiguous() {
        return *this;
    }
    OpParamDef &Format(std::vector<ge::Format>) {
        return *this;
    }
    OpParamDef &FormatList(std::vector<ge::Format>) {
        return *this;
    }
    OpParamDef &UnknownShapeFormat(std::vector<ge::Format>) {
        return *this;
    }
};

/* An aclnn call gives every attribute, so only a list or a text can take its default. */
struct OpAttrDef {
    std::string name, kind, default_text;
    std::vector<int64_t> default_integers;
    std::vector<float> default_floats;

    HC_IGNORED_SETTING(AttrType)
    OpAttrDef &Int(int64_t = 0) {
        return as("int");
    }
    OpAttrDef &Float(float = 0) {
        return as("float");
    }
    OpAttrDef &Bool(bool = false) {
        return as("bool");
    }
    OpAttrDef &String(const char *value = "") {
        default_text = value;
        return as("text");
    }
    OpAttrDef &ListInt(std::vector<int64_t> values = {}) {
        default_integers = values;
        return as("ints");
    }
    OpAttrDef &ListFloat(std::vector<float> values = {}) {
        default_floats = values;
        return as("floats");
    }

  private:
    OpAttrDef &as(const char *value) {
        kind = value;
        return *this;
    }
};

struct OpAICoreConfig {
    std::map<std::string, std::string> settings;

    OpAICoreConfig &ExtendCfgInfo(const char *key, const char *value) {
        settings[key] = value;
        return *this;
    }
    // clang-format off
    HC_IGNORED_SETTING(DynamicCompileStaticFlag) HC_IGNORED_SETTING(DynamicFormatFlag)
    HC_IGNORED_SETTING(DynamicRankSupportFlag) HC_IGNORED_SETTING(DynamicShapeSupportFlag)
    HC_IGNORED_SETTING(NeedCheckSupportFlag) HC_IGNORED_SETTING(PrecisionReduceFlag)
    // clang-format on
};

struct OpAICoreDef {
    ge::graphStatus (*tiling)(gert::TilingContext *) = nullptr;
    OpAICoreConfig config;

    OpAICoreDef &SetTiling(ge::graphStatus (*function)(gert::TilingContext *)) {
        tiling = function;
        return *this;
    }
    OpAICoreDef &AddConfig(const char *chip, const OpAICoreConfig &given = {}) {
        if (std::string(chip) == "ascend910b") config = given;
        return *this;
    }
};

class OpDef {
  public:
    std::string op_name;
    std::deque<OpParamDef> inputs, outputs;
    std::deque<OpAttrDef> attributes;
    OpAICoreDef core;

    explicit OpDef(const char *name) : op_name(name) {}

    OpParamDef &Input(const char *name) {
        return named(inputs, name);
    }
    OpParamDef &Output(const char *name) {
        return named(outputs, name);
    }
    OpAttrDef &Attr(const char *name) {
        return named(attributes, name);
    }
    OpAICoreDef &AICore() {
        return core;
    }
    HC_IGNORED_SETTING(SetInferShape)
    HC_IGNORED_SETTING(SetInferDataType)

  private:
    template <class T> static T &named(std::deque<T> &list, const char *name) {
        for (T &item : list)
            if (item.name == name) return item;
        list.emplace_back().name = name;
        return list.back();
    }
};

} // namespace ops

namespace hostcann {

[[gnu::visibility("hidden")]] inline std::map<std::string, ops::OpDef> &operators() {
    static std::map<std::string, ops::OpDef> all;
    return all;
}

inline void describe_ports(const char *side, const std::deque<ops::OpParamDef> &ports) {
    for (const ops::OpParamDef &port : ports) {
        std::cout << side << '\t' << port.name << '\t' << port.option << '\t'
                  << port.is_list_of_choices << '\t' << port.followed;
        for (ge::DataType dtype : port.dtypes) std::cout << '\t' << dtype;
        std::cout << '\n';
    }
}

/* For build_custom_op, which links the host code into a program that calls this. */
extern "C" [[gnu::used]] inline void hostcann_describe_operators() {
#define HC_ROW(name, number, bits, type)                                                           \
    std::cout << "\ndtype\t" #number "\t" #name "\t" #type "\n";
    HC_GE_TYPES(HC_ROW)
#undef HC_ROW
    std::cout << tiling_facts();
    for (const auto &[name, op] : operators()) {
        std::cout << "operator\t" << name << '\n';
        describe_ports("input", op.inputs);
        describe_ports("output", op.outputs);
        for (const ops::OpAttrDef &attribute : op.attributes)
            std::cout << "attribute\t" << attribute.name << '\t' << attribute.kind << '\n';
        for (const auto &[key, value] : op.core.config.settings)
            std::cout << "setting\t" << key << '\t' << value << '\n';
    }
}

} // namespace hostcann

#define OP_ADD(type, ...)                                                                          \
    static const bool type##_is_added = hostcann::operators().emplace(#type, type(#type)).second
