#include <thread>

#include "msServiceProfiler/msServiceProfiler.h"

int main() {
    std::vector<int> batch = {7, 8};
    PROF(INFO, Domain("Request").Resource("a \"b\"\n").Metric("recvTokenSize", 5).Event("httpReq"));
    PROF(INFO, Domain("Request").Link("a \"b\"\n", 7));
    PROF(DETAILED, Event("too detailed"));
    PROF(INFO, Domain("Unlisted").Event("filtered"));
    PROF(INFO, AddMetaInfo("rank", 3));
    auto span = PROF(L0, Domain("Request").SpanStart("modelExec"));
    PROF(span.ArrayResource(batch.begin(), batch.end(), [](ProfilerL0 *p, ITER_TYPE(batch) item) {
        p->Resource(*item).Attr("iter", 0);
    }));
    PROF(span.NumArrayAttr("ids", batch.begin(), batch.end()).Attr("share", 0.25));
    PROF(span.Attr<msServiceProfiler::VERBOSE>("hidden", 1).Attr("nan", std::nan("")));
    std::thread([&] { PROF(span.SpanEnd()); }).join();
    auto scoped = PROF(INFO, MetricInc("done", 1).MetricScope("dp", 2).SpanStart("scoped"));
}
