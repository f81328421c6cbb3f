#include "base/soc.h"

#include <string.h>

static const hc_soc socs[] = {
#include "base/chips.inc"
};

_Static_assert(HC_COUNT(socs) <= 8 * sizeof(hc_socs), "a set has a bit for each chip");

const hc_soc *hc_soc_find(const char *name) {
    for (size_t i = 0; i < HC_COUNT(socs); i++)
        if (strcmp(socs[i].name, name) == 0) return &socs[i];
    return NULL;
}

bool hc_soc_has(const hc_soc *soc, hc_soc_feature feature) {
    return soc->features & feature;
}

bool hc_soc_in(const hc_soc *soc, hc_socs set) {
    return set >> (soc - socs) & 1;
}
