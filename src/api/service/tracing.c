/* These return no status, and take NULL for an empty text. */
#include <stdio.h>

#include "base/sync.h"
#include "msServiceProfiler/ServiceProfilerInterface.h"
#include "tools/service/service.h"
#include "tools/service/store.h"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

/* A span's handle is its start time. So it needs no table, and any thread can end it. */
static void record(const char *name, const char *domain, const char *attributes,
                   const SpanHandle *span) {
    if (hc_service_level() < 0 || (*domain && !hc_service_keeps(domain))) return;
    int64_t end = hc_now();
    int64_t start = span ? (int64_t)*span : end;
    if (start <= 0 || start > end) return;

    hc_service_store_add((hc_service_span){.start = start,
                                           .end = end,
                                           .name = name,
                                           .domain = domain,
                                           .attributes = or_empty(attributes)});
}

SpanHandle StartSpan(void) {
    return hc_service_level() < 0 ? 0 : (SpanHandle)hc_now();
}

SpanHandle StartSpanWithName(const char *name) {
    (void)name; /* it comes again at the end */
    return StartSpan();
}

void SpanEndEx(const char *name, const char *domain, const char *attributes, SpanHandle span) {
    record(or_empty(name), or_empty(domain), attributes, &span);
}

void MarkEventEx(const char *name, const char *domain, const char *attributes) {
    record(or_empty(name), or_empty(domain), attributes, NULL);
}

void MarkSpanAttr(const char *message, SpanHandle span) {
    record(NULL, "", message, &span);
}

void EndSpan(SpanHandle span) {
    (void)span; /* it holds nothing, and the call before this one recorded it */
}

void MarkEvent(const char *message) {
    record(NULL, "", message, NULL);
}

void AddMetaInfo(const char *key, const char *value) {
    hc_service_set_meta(or_empty(key), or_empty(value));
}

bool IsEnable(uint32_t level) {
    return level <= (int64_t)hc_service_level();
}

bool IsValidDomain(const char *domain) {
    return hc_service_keeps(or_empty(domain));
}

void StartServerProfiler(void) {
    hc_service_switch(true);
}

void StopServerProfiler(void) {
    hc_service_switch(false);
}

void SetProfilerCurrentStep(int step) {
    hc_service_set_step(step);
}

int GetProfilerCurrentStep(void) {
    return hc_service_step();
}

const char *GetProfPath(void) {
    static _Thread_local char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", hc_service_current().folder);
    return path;
}

const char *GetAclTaskTimeLevel(void) {
    static _Thread_local char level[16];
    snprintf(level, sizeof level, "%s", hc_service_current().task_level);
    return level;
}

int GetAclProfAicoreMetrics(void) {
    return hc_service_current().core_metrics;
}

int GetTorchProfStepNum(void) {
    return hc_service_current().torch_steps;
}

bool GetTorchProfStack(void) {
    return hc_service_current().torch_stack;
}

bool GetTorchProfModules(void) {
    return hc_service_current().torch_modules;
}

bool GetTorchProfilerEnable(void) {
    return hc_service_current().task_mode == HC_TORCH_PROFILER;
}

bool GetEnableDomainFilter(void) {
    return !hc_service_keeps("");
}

void RegisterProfilerStartCallback(void (*callback)(void)) {
    hc_service_notify(HC_TRACING_STARTS, callback);
}

void RegisterProfilerStopCallback(void (*callback)(void)) {
    hc_service_notify(HC_TRACING_STOPS, callback);
}

void RegisterProfilerStartMetricCallback(void (*callback)(void)) {
    hc_service_notify(HC_METRICS_START, callback);
}

void RegisterProfilerStopMetricCallback(void (*callback)(void)) {
    hc_service_notify(HC_METRICS_STOP, callback);
}
