/* Tiling keys that choose an instance of a kernel template. A header that both sides include
 * declares the template's parameters, and selects the combinations of their values to build. */
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#define HOSTCANN_TEMPLATE_KEYS

enum { ASCENDC_TPL_1_BW = 1, ASCENDC_TPL_2_BW = 2, ASCENDC_TPL_4_BW = 4, ASCENDC_TPL_8_BW = 8 };
enum { ASCENDC_TPL_UI_RANGE, ASCENDC_TPL_UI_LIST, ASCENDC_TPL_UI_MIX };

namespace hostcann::keys {

constexpr size_t MOST_VALUES = 256, MOST_PARAMETERS = 64;
constexpr uint64_t NO_KEY = UINT64_MAX;
using Numbers = std::initializer_list<uint64_t>;

/* A parameter, with the values that are declared or selected for it. */
struct Parameter {
    std::string_view name;
    unsigned bits = 0;
    bool is_coded_by_position = false;
    size_t count = 0;
    uint64_t values[MOST_VALUES] = {};

    constexpr size_t position_of(uint64_t value) const {
        size_t position = 0;
        while (position < count && values[position] != value) position++;
        return position;
    }
};

constexpr Parameter listed(std::string_view name, unsigned bits, Numbers values) {
    Parameter parameter = {name, bits};
    for (uint64_t value : values) parameter.values[parameter.count++] = value;
    return parameter;
}

/* Unless they are only a list, the numbers begin with a count of ranges, and then their ends. */
constexpr Parameter ranged(std::string_view name, unsigned bits, int form, Numbers numbers) {
    Parameter parameter = {name, bits, true};
    const uint64_t *next = numbers.begin();
    uint64_t ranges = form == ASCENDC_TPL_UI_LIST ? 0 : *next++;
    for (; ranges > 0; ranges--, next += 2)
        for (uint64_t value = next[0]; value <= next[1]; value++)
            parameter.values[parameter.count++] = value;
    while (next != numbers.end()) parameter.values[parameter.count++] = *next++;
    return parameter;
}

/* The first parameter has the lowest bits. Gives NO_KEY for a value that is not declared. */
template <size_t Count, class... Values>
constexpr uint64_t encode(const Parameter (&declared)[Count], Values... given) {
    static_assert(sizeof...(given) == Count, "a tiling key needs a value for each parameter");
    const uint64_t values[] = {uint64_t(given)...};
    uint64_t key = 0;
    unsigned shift = 0;
    for (size_t i = 0; i < Count; i++) {
        const Parameter &parameter = declared[i];
        size_t position = parameter.position_of(values[i]);
        uint64_t code = parameter.is_coded_by_position ? position : values[i];
        bool fits = code >> parameter.bits == 0 && shift + parameter.bits <= 64;
        if (position == parameter.count || !fits) return NO_KEY;

        key |= code << shift;
        shift += parameter.bits;
    }
    return key;
}

/* Each combination of its values is an instance. Unused places have no name. */
struct Selection {
    Parameter parameters[MOST_PARAMETERS];

    constexpr size_t instance_count() const {
        size_t count = 1;
        for (const Parameter &parameter : parameters)
            if (!parameter.name.empty()) count *= parameter.count;
        return count;
    }

    constexpr uint64_t value_in(size_t instance, std::string_view name) const {
        for (const Parameter &parameter : parameters) {
            if (parameter.name.empty()) continue;
            if (parameter.name == name) return parameter.values[instance % parameter.count];
            instance /= parameter.count;
        }
        return NO_KEY;
    }
};

/* `Call` calls the kernel with the template arguments that it is given. */
template <const auto &Declared, const auto &Selected, class Call> class Instances {
  public:
    using Entry = void (*)();

    /* NULL if the key was not selected. */
    static Entry find(uint64_t key) {
        return find(key, std::make_index_sequence<count()>());
    }

  private:
    static constexpr size_t count() {
        size_t total = 0;
        for (const Selection &selection : Selected) total += selection.instance_count();
        return total;
    }

    static constexpr uint64_t value(size_t instance, size_t parameter) {
        const Selection *selection = Selected;
        while (instance >= selection->instance_count()) instance -= selection++->instance_count();
        return selection->value_in(instance, Declared[parameter].name);
    }

    template <size_t Instance, size_t... Index>
    static std::pair<uint64_t, Entry> instantiate(std::index_sequence<Index...>) {
        constexpr uint64_t key = encode(Declared, value(Instance, Index)...);
        static_assert(key != NO_KEY, "ASCENDC_TPL_ARGS_SEL must give each parameter values that "
                                     "are declared, and that fit in its bits");
        return {key, [] { Call().template operator()<value(Instance, Index)...>(); }};
    }

    template <size_t... Instance>
    static Entry find(uint64_t key, std::index_sequence<Instance...>) {
        using Parameters = std::make_index_sequence<sizeof Declared / sizeof *Declared>;
        for (auto [own_key, entry] : {instantiate<Instance>(Parameters())...})
            if (own_key == key) return entry;
        return nullptr;
    }
};

} // namespace hostcann::keys

#define ASCENDC_TPL_ARGS_DECL(op, ...)                                                             \
    [[maybe_unused]] static constexpr hostcann::keys::Parameter hostcann_declared[] = {__VA_ARGS__}
#define ASCENDC_TPL_DTYPE_DECL(name, ...) hostcann::keys::listed(#name, 8, {__VA_ARGS__})
#define ASCENDC_TPL_FORMAT_DECL(name, ...) hostcann::keys::listed(#name, 8, {__VA_ARGS__})
#define ASCENDC_TPL_BOOL_DECL(name, ...) hostcann::keys::listed(#name, 1, {__VA_ARGS__})
#define ASCENDC_TPL_UINT_DECL(name, bits, form, ...)                                               \
    hostcann::keys::ranged(#name, bits, form, {__VA_ARGS__})

#define ASCENDC_TPL_SEL(...)                                                                       \
    [[maybe_unused]] static constexpr hostcann::keys::Selection hostcann_selected[] = {__VA_ARGS__}
// clang-format off
#define ASCENDC_TPL_ARGS_SEL(...) hostcann::keys::Selection{{__VA_ARGS__}}
// clang-format on
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_FORMAT_DECL
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_UINT_SEL(name, form, ...) ASCENDC_TPL_UINT_DECL(name, 0, form, __VA_ARGS__)
/* The kernel names the struct again where it reads it. */
#define ASCENDC_TPL_TILING_STRUCT_SEL(type) hostcann::keys::Parameter()

#define GET_TPL_TILING_KEY(...) hostcann::keys::encode(hostcann_declared, __VA_ARGS__)
