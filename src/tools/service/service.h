/* Service tracing: whether it is on, and the thread that watches the config and writes spans.
 * The first call reads the config, unless it is hc_service_flush or hc_service_step.
 *
 * Any thread may call these. Switching and flushing wait for the files, and failures are logged. */
#pragma once

#include "tools/service/config.h"

typedef enum hc_service_change {
    HC_TRACING_STARTS,
    HC_TRACING_STOPS,
    HC_METRICS_START,
    HC_METRICS_STOP,
    HC_SERVICE_CHANGES,
} hc_service_change;

/* The highest level that is recorded, or -1 when it is off. */
int hc_service_level(void);
bool hc_service_keeps(const char *domain);
/* `enable` says whether it is on now, and then `folder` is the one that has the data. */
hc_service_config hc_service_current(void);

void hc_service_switch(bool on);
/* Leaves the files as a normal exit would. Recording goes on. */
void hc_service_flush(void);

void hc_service_set_meta(const char *name, const char *value);
void hc_service_set_step(int step);
int hc_service_step(void);
/* One for each change, or NULL. A start's is called at once if that has happened already. */
void hc_service_notify(hc_service_change change, void (*callback)(void));
