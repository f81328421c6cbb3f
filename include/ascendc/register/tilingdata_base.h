/* Macros that define tiling data in an operator's host code. Each field also registers its own
 * declaration, from which build_custom_op writes the kernel's plain struct. */
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "../parts/tiling.h"

namespace optiling {
HC_USING_TILINGS
}

namespace hostcann {

/* Lines of fields with tabs between them, for build_custom_op. */
[[gnu::visibility("hidden")]] inline std::string &tiling_facts() {
    static std::string facts;
    return facts;
}

inline bool note_tiling_field(const char *owner, const char *type, const char *name, size_t count) {
    tiling_facts() += std::string("field\t") + owner + '\t' + type + '\t' + name + '\t' +
                      std::to_string(count) + '\n';
    return true;
}

inline bool note_tiling_class(const char *op, const char *name) {
    tiling_facts() += std::string("tiling\t") + op + '\t' + name + '\n';
    return true;
}

/* A kernel does not have the host's aliases. */
template <class T> constexpr const char *plain_name(const char *written) {
    constexpr const char *integers[2][4] = {{"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
                                            {"int8_t", "int16_t", "int32_t", "int64_t"}};
    if (std::is_same_v<T, bool>) return "bool";
    if (std::is_integral_v<T>) return integers[std::is_signed_v<T>][__builtin_ctz(sizeof(T))];
    if (std::is_floating_point_v<T>) return sizeof(T) == sizeof(float) ? "float" : "double";
    return written;
}

} // namespace hostcann

#define HC_NOTE_FIELD(type, name, count)                                                           \
    static inline const bool name##_is_noted =                                                     \
        hostcann::note_tiling_field(class_name_, hostcann::plain_name<type>(#type), #name, count);

#define BEGIN_TILING_DATA_DEF(name)                                                                \
    class [[gnu::visibility("hidden")]] name {                                                     \
      public:                                                                                      \
        static constexpr const char *class_name_ = #name;                                          \
        HC_TILING_METHODS
#define TILING_DATA_FIELD_DEF(type, name) HC_TILING_FIELD(type, name) HC_NOTE_FIELD(type, name, 0)
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) TILING_DATA_FIELD_DEF(type, name)
#define TILING_DATA_FIELD_DEF_ARR(type, count, name)                                               \
    type name[count] = {};                                                                         \
    void set_##name(const type *given) {                                                           \
        std::memmove(this->name, given, sizeof this->name);                                        \
    }                                                                                              \
    type *get_##name() {                                                                           \
        return name;                                                                               \
    }                                                                                              \
    HC_NOTE_FIELD(type, name, count)
#define END_TILING_DATA_DEF                                                                        \
    }                                                                                              \
    ;
#define REGISTER_TILING_DATA_CLASS(op, name)                                                       \
    static const bool op##_##name##_is_noted = hostcann::note_tiling_class(#op, #name);
