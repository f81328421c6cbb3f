/* The ids of loaded models and bundles. They count up from 1, and are never reused.
 * Any thread may call these. A load or an unload does its work outside the catalog's lock. */
#pragma once

#include "graph/exec/model.h"

hc_status hc_catalog_load_model(hc_om *om, const hc_context *context, const hc_model_memory *memory,
                                uint32_t *id);
hc_status hc_catalog_unload_model(uint32_t id);
/* Gives a reference. */
hc_status hc_catalog_find_model(uint32_t id, hc_model **model);

/* A bundle's models take the ids that follow its own. */
hc_status hc_catalog_load_bundle(hc_om *om, const hc_context *context, uint32_t *id);
hc_status hc_catalog_unload_bundle(uint32_t id);
hc_status hc_catalog_bundle_size(uint32_t id, size_t *count);

/* Fails for a bundle, where one model is expected. */
hc_status hc_om_require_single(const hc_om *om);
