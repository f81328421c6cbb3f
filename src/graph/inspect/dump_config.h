/* Which tensors are to be dumped: the "dump" block of a config file, and the process's current one.
 * Any thread may call these. */
#pragma once

#include <limits.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/object.h"

typedef struct hc_step_range {
    uint64_t first, last;
} hc_step_range;

/* An entry of "dump_list". */
typedef struct hc_dump_entry {
    const char *model; /* NULL for any */
    json_t *layers;    /* an object with a key for each, or NULL for all */
    atomic_bool has_matched;
} hc_dump_entry;

/* An hc_object. As it ends, it names the models that it was to dump and never met. */
typedef struct hc_dump_config {
    hc_object object;
    json_t *file;          /* owns the texts */
    uint64_t number;       /* no two configs have the same */
    char folder[PATH_MAX]; /* under dump_path, and named for the time */
    bool dumps_inputs, dumps_outputs;
    HC_VECTOR(hc_dump_entry) entries;
    HC_VECTOR(hc_step_range) steps; /* empty for all */
} hc_dump_config;

/* Leaves *config NULL if the file asks for no dumps. Names each key that it does not honour on
 * standard error. A block that makes no sense gives HC_BAD_DUMP_CONFIG. */
hc_status hc_dump_config_read(const char *path, hc_dump_config **config);
bool hc_dump_config_has_step(const hc_dump_config *config, uint64_t step);

/* A reference, or NULL. */
hc_dump_config *hc_dump_config_current(void);
/* Takes over the config, which may be NULL. */
void hc_dump_config_set(hc_dump_config *config);

/* On standard error, since the log is off by default and the user is waiting for files. */
void hc_dump_warn(const char *format, ...) HC_PRINTF(1, 2);
