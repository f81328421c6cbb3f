/* This process's SQLite file, in the vendor's schema. For one thread at a time. */
#pragma once

#include <jansson.h>

#include "tools/service/queue.h"

/* The file is made, or added to, at the first span. */
void hc_service_store_open(const char *folder);
void hc_service_store_add(const hc_service_span *span);
/* `meta` is an object of strings, and `dropped` adds to the count of lost spans. */
void hc_service_store_commit(json_t *meta, uint64_t dropped);
void hc_service_store_close(void);
/* In a forked child, which must not touch the parent's connection. */
void hc_service_store_forget(void);
