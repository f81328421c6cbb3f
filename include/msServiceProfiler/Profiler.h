/* The class behind PROF. Without the library at run time, it records nothing. */
#if !defined(HOSTCANN_SERVICE_PROFILER_CLASS_H) && defined(__cplusplus)
#define HOSTCANN_SERVICE_PROFILER_CLASS_H

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ServiceProfilerInterface.h"

namespace msServiceProfiler {

enum Level : uint32_t {
    ERROR = 10,
    INFO = 20,
    DETAILED = 30,
    VERBOSE = 40,
    L0 = ERROR,
    L1 = INFO,
    L2 = DETAILED,
    LEVEL_CORE_TRACE = L0,
    LEVEL_OUTLIER_ENENT = L0,
    LEVEL_NORMAL_TRACE = L1,
    LEVEL_DETAILED_TRACE = L2,
};

enum class MarkType : uint8_t { TYPE_EVENT, TYPE_METRIC, TYPE_SPAN, TYPE_LINK };

namespace detail {

inline void *find(const char *name) {
    static void *const library = [] {
        const char *home = std::getenv("ASCEND_HOME_PATH");
        const std::string file = "libms_service_profiler.so";
        void *found = home ? dlopen((home + ("/lib64/" + file)).c_str(), RTLD_NOW) : nullptr;
        return found ? found : dlopen(file.c_str(), RTLD_NOW);
    }();
    return library ? dlsym(library, name) : nullptr;
}

template <typename Result, typename... Parameters, typename... Arguments>
Result call(Result (*function)(Parameters...), Arguments... arguments) {
    return function ? function(arguments...) : Result();
}

#define HC_SERVICE_CALL(name, ...)                                                                 \
    detail::call(                                                                                  \
        [] {                                                                                       \
            static void *const found = detail::find(#name);                                        \
            return reinterpret_cast<decltype(&::name)>(found);                                     \
        }(),                                                                                       \
        __VA_ARGS__)

inline std::string json(const std::string &text) {
    std::string quoted = "\"";
    for (unsigned char c : text) {
        char escape[8];
        if (c >= ' ' && c != '"' && c != '\\')
            quoted += static_cast<char>(c);
        else
            quoted.append(escape, std::snprintf(escape, sizeof escape, "\\u%04x", c));
    }
    return quoted + '"';
}

inline std::string json(const char *text) {
    return text ? json(std::string(text)) : "null";
}

template <typename T>
typename std::enable_if<std::is_integral<T>::value || std::is_enum<T>::value, std::string>::type
json(T value) {
    return std::is_unsigned<T>::value ? std::to_string(static_cast<unsigned long long>(value))
                                      : std::to_string(static_cast<long long>(value));
}

inline std::string json(double value) {
    char text[32];
    std::snprintf(text, sizeof text, "%.15g", value);
    for (char *c = text; *c; c++) *c = *c == ',' ? '.' : *c; /* whatever the locale */
    return std::isfinite(value) ? text : json(text);
}

} // namespace detail

/* A request's id: a number or a text. */
class ResID {
  public:
    template <typename T, typename = decltype(detail::json(std::declval<const T &>()))>
    ResID(const T &id) : json_(detail::json(id)) {}
    bool IsIllegal() const {
        return json_ == IllegalResource().json_ || json_ == "-1";
    }
    static const ResID &IllegalResource() {
        static const ResID none(std::numeric_limits<uint64_t>::max());
        return none;
    }
    friend std::string json(const ResID &id) {
        return id.json_;
    }

  private:
    std::string json_;
};

template <Level level = INFO> class Profiler {
    template <typename Iterator> struct Collector {
        using type = void (*)(Profiler *profiler, Iterator item);
    };

  public:
    Profiler() = default;
    /* A chain of calls ends in a reference, so copying one hands its span over. */
    Profiler(Profiler &other) {
        *this = other;
    }
    Profiler(Profiler &&other) noexcept {
        *this = other;
    }
    Profiler &operator=(Profiler &other) {
        std::swap(state_, other.state_);
        return *this;
    }
    ~Profiler() {
        if (state_.endsWithScope) SpanEnd();
    }

    bool IsEnable(Level asked = level) const {
        return state_.isKept && HC_SERVICE_CALL(IsEnable, asked);
    }
    const std::string &GetMsg() const {
        return state_.members;
    }

    Profiler &Domain(const char *domain) {
        state_.domain = domain ? domain : "";
        state_.isKept = !domain || HC_SERVICE_CALL(IsValidDomain, domain);
        return *this;
    }

    template <Level asked = level, typename T> Profiler &Attr(const char *name, const T &value) {
        return Set(asked, "", name, "", value);
    }
    template <Level asked = level, typename Iterator>
    Profiler &NumArrayAttr(const char *name, const Iterator &first, const Iterator &last) {
        if (!IsEnable(asked)) return *this;
        state_.members += detail::json(name) + ":[";
        for (Iterator item = first; item != last; ++item)
            state_.members += detail::json(*item) + ',';
        return Close(']');
    }
    /* An array of objects, each with the attributes that `collect` sets for its item. */
    template <Level asked = level, typename Iterator>
    Profiler &ArrayAttr(const char *name, const Iterator &first, const Iterator &last,
                        typename Collector<Iterator>::type collect) {
        if (!IsEnable(asked)) return *this;
        state_.members += detail::json(name) + ":[";
        for (Iterator item = first; item != last; ++item) {
            state_.members += '{';
            collect(this, item);
            Close('}');
        }
        return Close(']');
    }
    Profiler &Resource(const ResID &id) {
        return id.IsIllegal() ? *this : Attr("rid", id);
    }
    template <typename Iterator>
    Profiler &ArrayResource(const Iterator &first, const Iterator &last,
                            typename Collector<Iterator>::type collect) {
        return ArrayAttr("rid", first, last, collect);
    }

    template <typename T> Profiler &Metric(const char *name, T value) {
        return Set(level, "", name, "=", value);
    }
    template <typename T> Profiler &MetricInc(const char *name, T value) {
        return Set(level, "", name, "+", value);
    }
    template <typename T> Profiler &MetricScope(const char *name, T value) {
        return Set(level, "scope#", name, "", value);
    }
    Profiler &MetricScopeAsReqID() {
        return Attr("scope#", "req");
    }
    Profiler &MetricScopeAsGlobal() {
        return *this;
    }

    Profiler &SpanStart(const char *name, bool autoEnd = true) {
        if (!IsEnable()) return *this;
        state_.name = name ? name : "";
        state_.endsWithScope = autoEnd;
        state_.span = HC_SERVICE_CALL(StartSpanWithName, name);
        return *this;
    }
    void SpanEnd() {
        if (!state_.span) return;
        HC_SERVICE_CALL(SpanEndEx, state_.name.c_str(), state_.domain.c_str(),
                        Attributes(MarkType::TYPE_SPAN).c_str(), state_.span);
        state_.span = 0;
    }
    void Event(const char *name) const {
        Mark(name, MarkType::TYPE_EVENT);
    }
    void Launch() const {
        Event("Launch");
    }
    void Link(const ResID &from, const ResID &to) {
        state_.members.clear();
        Attr("from", from).Attr("to", to).Mark("Link", MarkType::TYPE_LINK);
    }

    void AddMetaInfo(const char *key, const std::string &value) const {
        HC_SERVICE_CALL(AddMetaInfo, key, value.c_str());
    }
    template <typename T, typename = typename std::enable_if<std::is_arithmetic<T>::value>::type>
    void AddMetaInfo(const char *key, T value) const {
        AddMetaInfo(key, detail::json(value));
    }

  private:
    template <typename T>
    Profiler &Set(Level asked, const char *prefix, const char *name, const char *suffix,
                  const T &value) {
        using detail::json;
        if (name && IsEnable(asked))
            state_.members += json(prefix + std::string(name) + suffix) + ':' + json(value) + ',';
        return *this;
    }
    Profiler &Close(char bracket) {
        if (state_.members.back() == ',') state_.members.pop_back();
        state_.members += {bracket, ','};
        return *this;
    }
    std::string Attributes(MarkType type) const {
        return '{' + state_.members + "\"type\":" + detail::json(type) + '}';
    }
    void Mark(const char *name, MarkType type) const {
        if (IsEnable())
            HC_SERVICE_CALL(MarkEventEx, name, state_.domain.c_str(), Attributes(type).c_str());
    }

    struct State {
        std::string name, domain, members;
        SpanHandle span = 0;
        bool isKept = true, endsWithScope = false;
    } state_;
};

} // namespace msServiceProfiler
#endif
