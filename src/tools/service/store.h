/* Spans, from a server's threads to this process's SQLite file, which has the vendor's schema.
 *
 * They go into the recorder's file first, where they survive a kill, and stay there until the
 * database has them. `msserviceprofiler parse` reads both files. */
#pragma once

#include <jansson.h>

#include "base/status.h"

typedef struct hc_service_span {
    int64_t start, end;
    const char *name; /* NULL if the name and the domain are among the attributes */
    const char *domain, *attributes;
} hc_service_span;

/* For any thread. It never waits for the database. */
void hc_service_store_add(hc_service_span span);

/* ---- For one thread at a time. `meta` is an object of strings, or NULL. ---- */

/* The files are made, or the database added to, at the first span. */
void hc_service_store_open(const char *folder);
/* Moves some spans into the database, unless it is busy or failing. Gives whether more wait. */
bool hc_service_store_write(json_t *meta);
/* Moves all the rest. The recorder's file is removed if that succeeds. */
void hc_service_store_flush(json_t *meta);
/* What has not been flushed is left in the recorder's file. */
void hc_service_store_close(void);
/* In a forked child, which must not touch the parent's connection. */
void hc_service_store_forget(void);
