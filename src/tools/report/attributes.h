/* What the analysis needs of a span's attributes. Spans often repeat theirs, as those of one batch
 * do, so each text is parsed once. */
#pragma once

#include "tools/report/names.h"
#include "tools/report/table.h"

typedef enum hc_fact_kind {
    HC_MEMBER,           /* a request's id, with its iteration if any */
    HC_SCHEDULED_TOKENS, /* of the member before it */
    HC_METRIC,           /* a key that ends in = or +, with its number */
    HC_SCOPE,            /* a text, or HC_NO_NAME for the span's own requests */
    HC_LINK_FROM,        /* an id, as is the next */
    HC_LINK_TO,
    HC_RANK, /* a text, as is the next */
    HC_ACCEPTED_BY_POSITION,
    HC_ACCEPTED_RATIO,
    HC_CACHE_HIT_RATE,
} hc_fact_kind;

typedef struct hc_fact {
    double value; /* NaN if it has none */
    hc_name name;
    uint8_t kind;
    bool is_integer;
} hc_fact;

typedef struct hc_attributes {
    uint32_t first, count; /* of the facts */
    bool is_parsed : 1;
    bool has_status : 1, is_waiting : 1;
    bool has_end_flag : 1, is_last_reply : 1;
    bool counts_tokens : 1;
} hc_attributes;

typedef struct hc_attribute_store {
    hc_names *texts;
    hc_names ids;                     /* of requests */
    HC_VECTOR(hc_attributes) by_text; /* up to the last that has been parsed */
    HC_VECTOR(hc_fact) facts;
} hc_attribute_store;

/* Gives HC_CANNOT_PARSE unless it is a JSON object. */
hc_status hc_attributes_add(hc_attribute_store *store, const char *json, hc_name *text);
void hc_attribute_store_clear(hc_attribute_store *store);

typedef struct hc_fact_list {
    const hc_fact *items;
    size_t count;
} hc_fact_list;

static inline hc_fact_list hc_facts_in(const hc_attribute_store *store, hc_name text) {
    hc_attributes attributes = store->by_text.items[text];
    if (attributes.count == 0) return (hc_fact_list){0};
    return (hc_fact_list){store->facts.items + attributes.first, attributes.count};
}

/* The first of a kind, or NULL. */
const hc_fact *hc_find_fact(const hc_attribute_store *store, hc_name text, hc_fact_kind kind);
hc_figure hc_figure_of(const hc_fact *fact); /* which may be NULL */
hc_figure hc_find_metric(const hc_attribute_store *store, hc_name text, const char *key);
