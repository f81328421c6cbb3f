/* How much of each device's emulated capacity is taken. Any thread may call these, with any lock
 * held. They never sleep. */
#pragma once

#include "base/status.h"

typedef struct hc_usage {
    size_t used, peak, total;
} hc_usage;

/* Fails with HC_DEVICE_FULL, and then charges nothing. */
hc_status hc_budget_charge(int device, size_t size);
void hc_budget_refund(int device, size_t size);
hc_usage hc_budget_usage(int device);
size_t hc_budget_used(int device);
