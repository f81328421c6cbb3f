/* Tracing for inference servers, from C. Link with -lms_service_profiler. No call can fail, and
 * all are thread-safe. */
#ifndef HOSTCANN_SERVICE_PROFILER_INTERFACE_H
#define HOSTCANN_SERVICE_PROFILER_INTERFACE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t SpanHandle;

/* Levels are 10 for a request's main events, 20 for ordinary ones, and 30 and 40 for detail. */
bool IsEnable(uint32_t level);
bool IsValidDomain(const char *domain);

/* Spans may nest, overlap, and end on another thread. Attributes are the text of a JSON object. */
SpanHandle StartSpan(void);
SpanHandle StartSpanWithName(const char *name);
void SpanEndEx(const char *name, const char *domain, const char *attributes, SpanHandle span);
void MarkEventEx(const char *name, const char *domain, const char *attributes);
void AddMetaInfo(const char *key, const char *value);

/* The older forms, whose message is a JSON object with "name" and "domain" among its keys.
 * MarkSpanAttr records the span, so EndSpan has nothing left to do. */
void MarkSpanAttr(const char *message, SpanHandle span);
void EndSpan(SpanHandle span);
void MarkEvent(const char *message);

/* These switch it until the config file next changes. Stopping waits until all is written. */
void StartServerProfiler(void);
void StopServerProfiler(void);
void SetProfilerCurrentStep(int step);
int GetProfilerCurrentStep(void);

/* The settings in force. A text lasts until this thread asks for it again. */
const char *GetProfPath(void);
const char *GetAclTaskTimeLevel(void);
int GetAclProfAicoreMetrics(void);
int GetTorchProfStepNum(void);
bool GetTorchProfStack(void);
bool GetTorchProfModules(void);
bool GetTorchProfilerEnable(void);
bool GetEnableDomainFilter(void);

/* Each replaces the one before. A start's callback runs at once if it is on already. */
void RegisterProfilerStartCallback(void (*callback)(void));
void RegisterProfilerStopCallback(void (*callback)(void));
void RegisterProfilerStartMetricCallback(void (*callback)(void));
void RegisterProfilerStopMetricCallback(void (*callback)(void));

#ifdef __cplusplus
}
#endif
#endif
