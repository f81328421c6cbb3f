/* The chips that can be named, as a conversion target or as the emulated device. */
#pragma once

#include "base/status.h"

typedef struct hc_soc {
    const char *name;
    bool modern; /* has bf16, IEEE overflow and graph capture */
} hc_soc;

/* NULL if the name is unknown. */
const hc_soc *hc_soc_find(const char *name);
