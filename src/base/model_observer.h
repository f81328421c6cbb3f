/* What a tool can see of models. The rules are those of observer.h. */
#pragma once

#include "base/observer.h"

typedef struct hc_model_observer {
    /* This thread has just made a plan for new shapes, in a call or within a task. */
    void (*planned)(const char *model, int device, int64_t started_at);
    /* As a model loads. Setting *is_watching has each of its executions searched for overflows. */
    void (*watches_models)(bool *is_watching);
    /* The chip's float16 would overflow. `nodes` is the same for each repeat of that. */
    void (*model_overflows)(const struct hc_run *run, const char *nodes, const char *message);
} hc_model_observer;

/* A tool sets its own, beside its call of hc_observe. */
extern const hc_model_observer *_Atomic hc_model_observers[HC_TOOL_COUNT];

#define HC_NOTIFY_OF_MODEL(event, ...)                                                             \
    do {                                                                                           \
        for (int tool_ = 0; tool_ < HC_TOOL_COUNT; tool_++) {                                      \
            const hc_model_observer *observer_ = hc_model_observers[tool_];                        \
            if (observer_ && observer_->event) observer_->event(__VA_ARGS__);                      \
        }                                                                                          \
    } while (0)
