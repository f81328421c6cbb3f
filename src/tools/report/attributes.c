#include "tools/report/attributes.h"

#include <stdlib.h>

#include "base/json.h"

#define SCOPE_PREFIX "scope#"
#define MOST_TOKENS 0x1p40 /* so that their sum stays exact */

void hc_attribute_store_clear(hc_attribute_store *store) {
    hc_names_clear(&store->ids);
    hc_free(store->by_text.items);
    hc_free(store->facts.items);
}

/* ---- Values ---- */

static hc_figure figure_in(const json_t *value) {
    double number = json_number_value(value);
    if (!json_is_number(value) || fabs(number) >= (double)HC_LATEST) return HC_NO_FIGURE;
    return (hc_figure){number, json_is_integer(value)};
}

/* A string as it is, and anything else as JSON. */
static void put_value(hc_writer *out, const json_t *value) {
    if (json_is_string(value)) {
        hc_put_text(out, json_string_value(value));
    } else if (json_is_integer(value)) {
        hc_put_integer(out, json_integer_value(value));
    } else if (json_is_real(value)) {
        hc_put_real(out, json_real_value(value));
    } else {
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        if (text) hc_put_text(out, text);
        free(text);
    }
}

/* Of `label`, a blank and the value, or with no label of the value alone. */
static hc_status name_value(hc_names *names, const char *label, const json_t *value,
                            hc_name *name) {
    if (!label && json_is_string(value))
        return hc_names_add_text(names, json_string_value(value), name);

    hc_writer text = HC_WRITER_IN_MEMORY;
    if (label) {
        hc_put_text(&text, label);
        hc_put_text(&text, " ");
    }
    put_value(&text, value);
    hc_status status = hc_names_add_text(names, hc_writer_take(&text), name);
    HC_TRY(hc_writer_end(&text));
    return status;
}

/* 7, 7.0 and "7" name one request. */
static hc_status name_request(hc_attribute_store *store, const json_t *id, hc_name *name) {
    double real = json_real_value(id);
    if (!json_is_real(id) || real != trunc(real) || fabs(real) >= (double)HC_LATEST)
        return name_value(&store->ids, NULL, id, name);

    json_t *whole = json_integer((json_int_t)real);
    hc_status status = whole ? name_value(&store->ids, NULL, whole, name) : HC_NO_MEMORY;
    json_decref(whole);
    return status;
}

static double iteration_in(const json_t *value) {
    enum { MOST_DIGITS = 15 };
    if (json_is_integer(value)) return figure_in(value).value;
    const char *text = json_string_value(value);
    size_t length = text ? strlen(text) : 0;
    bool is_number = length > 0 && length <= MOST_DIGITS && strspn(text, "0123456789") == length;
    return is_number ? strtod(text, NULL) : NAN;
}

static bool is_true(const json_t *value) {
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
           json_array_size(value) || json_object_size(value);
}

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

/* ---- Facts ---- */

static hc_status add_fact(hc_attribute_store *store, hc_fact_kind kind, hc_name name,
                          hc_figure figure) {
    HC_REQUIRE(store->facts.count < UINT32_MAX, HC_NO_MEMORY, "there are too many attributes");
    return HC_PUSH(&store->facts, (hc_fact){figure.value, name, (uint8_t)kind, figure.is_integer});
}

/* An item is an id, or an object that has one. */
static hc_status add_member(hc_attribute_store *store, const json_t *item, hc_attributes *found) {
    const json_t *id = json_is_object(item) ? json_object_get(item, "rid") : item;
    if (!id || json_is_null(id) || is_text(id, "")) return HC_OK;

    hc_name name;
    HC_TRY(name_request(store, id, &name));
    HC_TRY(add_fact(store, HC_MEMBER, name,
                    (hc_figure){iteration_in(json_object_get(item, "iter")), true}));

    const json_t *tokens = json_object_get(item, "num_scheduled_tokens=");
    if (!tokens) tokens = json_object_get(item, "num_scheduled_tokens");
    if (!tokens) return HC_OK;

    found->counts_tokens = true;
    hc_figure count = figure_in(tokens);
    bool is_sound = count.is_integer && fabs(count.value) < MOST_TOKENS;
    return is_sound ? add_fact(store, HC_SCHEDULED_TOKENS, HC_NO_NAME, count) : HC_OK;
}

static hc_status add_members(hc_attribute_store *store, const json_t *given, hc_attributes *found) {
    if (!json_is_array(given)) return add_member(store, given, found);
    for (size_t i = 0; i < json_array_size(given); i++)
        HC_TRY(add_member(store, json_array_get(given, i), found));
    return HC_OK;
}

static hc_status add_request_fact(hc_attribute_store *store, hc_fact_kind kind, const json_t *id) {
    hc_name name;
    HC_TRY(name_request(store, id, &name));
    return add_fact(store, kind, name, HC_NO_FIGURE);
}

static hc_status add_text_fact(hc_attribute_store *store, hc_fact_kind kind, const char *label,
                               const json_t *value) {
    hc_name name;
    if (json_is_null(value) && !label) return HC_OK;
    HC_TRY(name_value(store->texts, label, value, &name));
    return add_fact(store, kind, name, HC_NO_FIGURE);
}

static hc_status add_scope(hc_attribute_store *store, const char *label, const json_t *value) {
    if (!*label && is_text(value, "req"))
        return add_fact(store, HC_SCOPE, HC_NO_NAME, HC_NO_FIGURE);
    return add_text_fact(store, HC_SCOPE, label, value);
}

static hc_status add_metric(hc_attribute_store *store, const char *key, hc_figure figure) {
    size_t length = strlen(key);
    if (length == 0 || !strchr("=+", key[length - 1]) || !hc_has_figure(figure)) return HC_OK;
    hc_name name;
    HC_TRY(hc_names_add_text(store->texts, key, &name));
    return add_fact(store, HC_METRIC, name, figure);
}

static hc_status add_attribute(hc_attribute_store *store, const char *key, const json_t *value,
                               hc_attributes *found) {
    if (strcmp(key, "rid") == 0) return add_members(store, value, found);
    if (strcmp(key, "from") == 0) return add_request_fact(store, HC_LINK_FROM, value);
    if (strcmp(key, "to") == 0) return add_request_fact(store, HC_LINK_TO, value);
    if (strcmp(key, "dp_rank") == 0 || strcmp(key, "dpRankId") == 0)
        return add_text_fact(store, HC_RANK, NULL, value);
    if (strcmp(key, "accepted_ratio_per_pos") == 0)
        return add_text_fact(store, HC_ACCEPTED_BY_POSITION, NULL, value);
    if (strcmp(key, "accepted_ratio") == 0)
        return add_fact(store, HC_ACCEPTED_RATIO, HC_NO_NAME, figure_in(value));
    if (strcmp(key, "hitCache") == 0)
        return add_fact(store, HC_CACHE_HIT_RATE, HC_NO_NAME, figure_in(value));
    if (strncmp(key, SCOPE_PREFIX, strlen(SCOPE_PREFIX)) == 0)
        return add_scope(store, key + strlen(SCOPE_PREFIX), value);

    if (strcmp(key, "status") == 0) {
        found->has_status = true;
        found->is_waiting = is_text(value, "waiting");
    } else if (strcmp(key, "endFlag") == 0) {
        found->has_end_flag = true;
        found->is_last_reply = is_true(value);
    }
    return add_metric(store, key, figure_in(value));
}

static hc_status add_object(hc_attribute_store *store, json_t *object, const char *json,
                            hc_name *text) {
    hc_attributes found = {.first = (uint32_t)store->facts.count, .is_parsed = true};
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        HC_TRY(add_attribute(store, key, value, &found));
    }
    found.count = (uint32_t)store->facts.count - found.first;

    HC_TRY(hc_names_add_text(store->texts, json, text));
    while (store->by_text.count <= *text) HC_TRY(HC_PUSH(&store->by_text, (hc_attributes){0}));
    store->by_text.items[*text] = found;
    return HC_OK;
}

hc_status hc_attributes_add(hc_attribute_store *store, const char *json, hc_name *text) {
    size_t length = strlen(json);
    *text = hc_names_find(store->texts, json, length);
    if (*text < store->by_text.count && store->by_text.items[*text].is_parsed) return HC_OK;

    json_t *object = json_loadb(json, length, 0, NULL);
    hc_status status = json_is_object(object)
                           ? add_object(store, object, json, text)
                           : hc_fail(HC_CANNOT_PARSE, "a span's attributes cannot be read");
    json_decref(object);
    return status;
}

/* ---- Finding ---- */

const hc_fact *hc_find_fact(const hc_attribute_store *store, hc_name text, hc_fact_kind kind) {
    hc_fact_list facts = hc_facts_in(store, text);
    for (size_t i = 0; i < facts.count; i++)
        if (facts.items[i].kind == kind) return &facts.items[i];
    return NULL;
}

hc_figure hc_figure_of(const hc_fact *fact) {
    return fact ? (hc_figure){fact->value, fact->is_integer} : HC_NO_FIGURE;
}

hc_figure hc_find_metric(const hc_attribute_store *store, hc_name text, const char *key) {
    hc_fact_list facts = hc_facts_in(store, text);
    for (size_t i = 0; i < facts.count; i++) {
        const hc_fact *fact = &facts.items[i];
        if (fact->kind == HC_METRIC && strcmp(hc_names_text(store->texts, fact->name), key) == 0)
            return hc_figure_of(fact);
    }
    return HC_NO_FIGURE;
}
