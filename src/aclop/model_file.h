/* The .om file of a single-operator model. It is JSON: a version, and the entry that atc was
 * given. */
#pragma once

#include "base/json.h"

hc_status hc_aclop_model_write(const char *path, json_t *entry);
/* Adds the model that a file's bytes hold. */
hc_status hc_aclop_model_load(const void *data, size_t size);
/* Adds those in a folder and below it, and passes over other files. Fails if there are none. */
hc_status hc_aclop_model_load_folder(const char *folder);
