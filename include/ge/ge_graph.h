/* The graph engine's string and graph, for C++. Link libgraph.so. Clients copy and destroy both
 * inline, so each must stay one shared_ptr. */
#if !defined(HOSTCANN_GE_GRAPH_H) && defined(__cplusplus)
#define HOSTCANN_GE_GRAPH_H

#include <cstdint>
#include <memory>
#include <string>

namespace ge {

using graphStatus = uint32_t;
const graphStatus GRAPH_SUCCESS = 0;
const graphStatus GRAPH_FAILED = 0xFFFFFFFF;

class AscendString {
  public:
    AscendString() = default;
    AscendString(const char *name);

    /* Never null. */
    const char *GetString() const;
    bool operator<(const AscendString &other) const;

  private:
    std::shared_ptr<std::string> text_;
};

struct GraphImpl;

/* Only aclgrphParseONNXFromMem fills one. Copies share their contents. */
class Graph {
  public:
    Graph() = default;
    explicit Graph(const char *name);

  private:
    friend struct GraphImpl;
    std::shared_ptr<GraphImpl> impl_;
};

} // namespace ge

#endif
