#include "base/soc.h"

#include <string.h>

static const hc_soc socs[] = {
    {"Ascend310", false},     {"Ascend310B1", false},   {"Ascend310B2", false},
    {"Ascend310B3", false},   {"Ascend310B4", false},   {"Ascend310P1", false},
    {"Ascend310P2", false},   {"Ascend310P3", false},   {"Ascend310P4", false},
    {"Ascend310P5", false},   {"Ascend310P7", false},   {"Ascend710", false},
    {"Ascend910", false},     {"Ascend910A", false},    {"Ascend910B", false},
    {"Ascend910ProA", false}, {"Ascend910ProB", false}, {"Ascend910PremiumA", false},
    {"Ascend910B1", true},    {"Ascend910B2", true},    {"Ascend910B2C", true},
    {"Ascend910B3", true},    {"Ascend910B4", true},    {"Ascend910B4-1", true},
    {"Ascend910_9362", true}, {"Ascend910_9372", true}, {"Ascend910_9381", true},
    {"Ascend910_9382", true}, {"Ascend910_9391", true}, {"Ascend910_9392", true},
    {"Ascend950", true},
};

const hc_soc *hc_soc_find(const char *name) {
    for (size_t i = 0; i < HC_COUNT(socs); i++)
        if (strcmp(socs[i].name, name) == 0) return &socs[i];
    return NULL;
}
