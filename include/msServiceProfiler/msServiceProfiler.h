/* Tracing for inference servers, from C++11. There is nothing to link:
 *
 *     auto span = PROF(INFO, Domain("ModelExecute").Resource(id).SpanStart("modelExec"));
 *     PROF(span.Attr("tokens", count));
 */
#ifndef HOSTCANN_MS_SERVICE_PROFILER_H
#define HOSTCANN_MS_SERVICE_PROFILER_H

#include "ServiceProfilerInterface.h"

#ifdef __cplusplus
#include "Profiler.h"

#define SERVER_PROFILER
#define ProfLevel0 msServiceProfiler::L0
#define ProfLevel1 msServiceProfiler::L1
#define ProfLevel2 msServiceProfiler::L2
#define ProfilerL0 msServiceProfiler::Profiler<ProfLevel0>
#define ProfilerL1 msServiceProfiler::Profiler<ProfLevel1>
#define ProfilerL2 msServiceProfiler::Profiler<ProfLevel2>
#define ITER_TYPE(container) decltype((container).begin())

#define HC_PROF_THIRD(first, second, third, ...) third
#define HC_PROF_NEW(level, chain) msServiceProfiler::Profiler<msServiceProfiler::level>().chain
#define HC_PROF_PLAIN(expression) expression
#define PROF(...) HC_PROF_THIRD(__VA_ARGS__, HC_PROF_NEW, HC_PROF_PLAIN, )(__VA_ARGS__)
#define MONITOR PROF
#endif
#endif
