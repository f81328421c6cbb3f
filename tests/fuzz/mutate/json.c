#include <jansson.h>

#include "mutate/mutate.h"

static json_t *any_value(const char *words, json_t *root) {
    switch (below(8)) {
    case 0: return json_integer(any_integer());
    case 1: return json_real(any_real()); /* NULL if it is not finite, which changes nothing */
    case 2: return json_sprintf("%g", any_real());
    case 3: return json_sprintf("%lld", (long long)any_integer());
    case 4: return one_in(3) ? json_null() : json_boolean(one_in(2));
    case 5: return one_in(4) ? json_deep_copy(root) : one_in(2) ? json_array() : json_object();
    default: return json_string(any_word(words).text);
    }
}

static void change_array(json_t *array, size_t index, json_t *value) {
    if (one_in(4)) {
        json_array_set(array, index, value);
    } else if (one_in(3)) {
        json_array_remove(array, index);
    } else {
        json_array_append_new(array, json_deep_copy(json_array_get(array, index)));
    }
}

/* Walks down at random, and changes the container where it stops. */
static void change(json_t *container, const char *words, json_t *value) {
    size_t count = json_array_size(container) + json_object_size(container);
    size_t index = count ? below(count) : 0;
    void *member = json_object_iter(container);
    for (size_t i = 0; member && i < index; i++) member = json_object_iter_next(container, member);
    json_t *child = member ? json_object_iter_value(member) : json_array_get(container, index);
    if ((json_is_array(child) || json_is_object(child)) && !one_in(4)) {
        change(child, words, value);
    } else if (json_is_array(container)) {
        change_array(container, index, value);
    } else if (member && one_in(6)) {
        json_object_del(container, json_object_iter_key(member));
    } else if (member && one_in(2)) {
        json_object_iter_set(container, member, value);
    } else {
        json_object_set(container, any_word(words).text, value);
    }
}

void mutate_json(fuzz_draft *draft, const char *words) {
    json_t *root = one_in(4) ? NULL : json_loadb((char *)draft->data, draft->size, 0, NULL);
    if (!root) {
        mutate_bytes(draft);
        return;
    }
    json_t *value = any_value(words, root);
    change(root, words, value);
    draft->size = HC_MIN(json_dumpb(root, (char *)draft->data, draft->room, 0), draft->room);
    json_decref(value);
    json_decref(root);
}
