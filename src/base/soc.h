/* The chips of chips.ini, which can be named as a conversion target or as the emulated device.
 * They are constant, and last as long as the process. */
#pragma once

#include "base/status.h"

/* Chips of one design, which differ only in size. What a chip can do or refuses goes by these. */
typedef enum hc_soc_family {
    HC_SOC_310,
    HC_SOC_310B,
    HC_SOC_310P,
    HC_SOC_910,
    HC_SOC_910B,
    HC_SOC_910_93,
    HC_SOC_950,
    HC_SOC_FAMILY_COUNT,
} hc_soc_family;

typedef enum hc_soc_feature {
    HC_SOC_BFLOAT16 = 1,
    HC_SOC_INF_NAN = 2, /* overflows to infinity, where older chips saturate */
    HC_SOC_GRAPH_CAPTURE = 4,
} hc_soc_feature;

typedef struct hc_soc {
    const char *name;
    hc_soc_family family;
    unsigned features;
    /* Each is 0 where no public source gives it. */
    int ai_cores;
    int memory_gib;
} hc_soc;

/* A set of chips, with a bit for each row of the table. */
typedef uint64_t hc_socs;

/* NULL if the name is unknown. */
const hc_soc *hc_soc_find(const char *name);
bool hc_soc_has(const hc_soc *soc, hc_soc_feature feature);
bool hc_soc_in(const hc_soc *soc, hc_socs set);
