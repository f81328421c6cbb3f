#include "base/soc.h"

#include <string.h>

static const unsigned features[HC_SOC_FAMILY_COUNT] = {
    [HC_SOC_910B] = HC_SOC_BFLOAT16 | HC_SOC_INF_NAN | HC_SOC_GRAPH_CAPTURE,
    [HC_SOC_910_93] = HC_SOC_BFLOAT16 | HC_SOC_INF_NAN | HC_SOC_GRAPH_CAPTURE,
    [HC_SOC_950] = HC_SOC_BFLOAT16 | HC_SOC_INF_NAN | HC_SOC_GRAPH_CAPTURE,
};

static const hc_soc socs[] = {
    {.name = "Ascend310", .family = HC_SOC_310},
    {.name = "Ascend310B1", .family = HC_SOC_310B},
    {.name = "Ascend310B2", .family = HC_SOC_310B},
    {.name = "Ascend310B3", .family = HC_SOC_310B},
    {.name = "Ascend310B4", .family = HC_SOC_310B},
    {.name = "Ascend310P1", .family = HC_SOC_310P},
    {.name = "Ascend310P2", .family = HC_SOC_310P},
    {.name = "Ascend310P3", .family = HC_SOC_310P},
    {.name = "Ascend310P4", .family = HC_SOC_310P},
    {.name = "Ascend310P5", .family = HC_SOC_310P},
    {.name = "Ascend310P7", .family = HC_SOC_310P},
    {.name = "Ascend710", .family = HC_SOC_310P},
    {.name = "Ascend910", .family = HC_SOC_910},
    {.name = "Ascend910A", .family = HC_SOC_910},
    {.name = "Ascend910B", .family = HC_SOC_910},
    {.name = "Ascend910ProA", .family = HC_SOC_910},
    {.name = "Ascend910ProB", .family = HC_SOC_910},
    {.name = "Ascend910PremiumA", .family = HC_SOC_910},
    {.name = "Ascend910B1", .family = HC_SOC_910B, .ai_cores = 24},
    {.name = "Ascend910B2", .family = HC_SOC_910B, .ai_cores = 24},
    {.name = "Ascend910B2C", .family = HC_SOC_910B, .memory_gib = 64},
    {.name = "Ascend910B3", .family = HC_SOC_910B, .ai_cores = 20, .memory_gib = 64},
    {.name = "Ascend910B4", .family = HC_SOC_910B, .ai_cores = 20, .memory_gib = 32},
    {.name = "Ascend910B4-1", .family = HC_SOC_910B, .ai_cores = 20, .memory_gib = 64},
    {.name = "Ascend910_9362", .family = HC_SOC_910_93},
    {.name = "Ascend910_9372", .family = HC_SOC_910_93},
    {.name = "Ascend910_9381", .family = HC_SOC_910_93},
    {.name = "Ascend910_9382", .family = HC_SOC_910_93},
    {.name = "Ascend910_9391", .family = HC_SOC_910_93},
    {.name = "Ascend910_9392", .family = HC_SOC_910_93},
    {.name = "Ascend950", .family = HC_SOC_950},
};

const hc_soc *hc_soc_find(const char *name) {
    for (size_t i = 0; i < HC_COUNT(socs); i++)
        if (strcmp(socs[i].name, name) == 0) return &socs[i];
    return NULL;
}

bool hc_soc_has(const hc_soc *soc, hc_soc_feature feature) {
    return features[soc->family] & feature;
}
