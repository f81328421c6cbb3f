#include "memory/budget.h"

#include "base/observer.h"
#include "base/settings.h"
#include "base/sync.h"
#include "memory/census.h"

static hc_spinlock lock;
static hc_usage usage[HC_MAX_DEVICES];

size_t hc_budget_used(int device) {
    hc_spin_lock(&lock);
    size_t used = usage[device].used;
    hc_spin_unlock(&lock);
    return used;
}

hc_status hc_budget_charge(int device, size_t size) {
    size_t total = hc_settings_get()->device_memory;
    hc_usage *u = &usage[device];
    hc_spin_lock(&lock);
    size_t left = total - u->used;
    if (size <= left) u->used += size;
    u->peak = HC_MAX(u->peak, u->used);
    hc_census_set_used(device, u->used);
    hc_spin_unlock(&lock);

    HC_REQUIRE(
        size <= left, HC_DEVICE_FULL,
        "device %d is out of memory: %zu bytes wanted, %zu of %zu free (see HOSTCANN_MEMORY)",
        device, size, left, total);
    if (size) HC_NOTIFY(usage_changed, device);
    return HC_OK;
}

void hc_budget_refund(int device, size_t size) {
    hc_spin_lock(&lock);
    assert(size <= usage[device].used);
    usage[device].used -= size;
    hc_census_set_used(device, usage[device].used);
    hc_spin_unlock(&lock);
    if (size) HC_NOTIFY(usage_changed, device);
}

hc_usage hc_budget_usage(int device) {
    hc_spin_lock(&lock);
    hc_usage now = usage[device];
    hc_spin_unlock(&lock);
    now.total = hc_settings_get()->device_memory;
    return now;
}
