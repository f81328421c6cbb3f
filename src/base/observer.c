#include "base/observer.h"

const hc_observer *_Atomic hc_observers[HC_TOOL_COUNT];
atomic_uint hc_attached_tools;

void hc_observe(hc_tool tool, const hc_observer *observer) {
    hc_observers[tool] = observer;
    if (observer)
        hc_attached_tools |= 1U << tool;
    else
        hc_attached_tools &= ~(1U << tool);
}
