#include "base/config_text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

/* Gives the length of the ~, $NAME or ${NAME} that is here, or 0, and the name. */
static size_t read_reference(const char *text, bool is_first, char *name, size_t size) {
    if (is_first && text[0] == '~' && (text[1] == '/' || !text[1])) {
        snprintf(name, size, "HOME");
        return 1;
    }
    if (text[0] != '$') return 0;

    bool has_braces = text[1] == '{';
    const char *start = text + (has_braces ? 2 : 1);
    size_t length = strspn(start, LETTERS) ? strspn(start, LETTERS "0123456789") : 0;
    if (length == 0 || (has_braces && start[length] != '}')) return 0;
    snprintf(name, size, "%.*s", (int)length, start);
    return length + (has_braces ? strlen("${}") : strlen("$"));
}

hc_status hc_config_path(const char *typed, char *path, size_t size) {
    char trimmed[PATH_MAX], name[128];
    const char *text = hc_text_trim(typed, trimmed, sizeof trimmed);
    HC_REQUIRE(text[0] != '~' || text[1] == '/' || !text[1], HC_INVALID,
               "only ~/ stands for a home folder; write the whole path");

    size_t used = 0;
    while (*text) {
        size_t length = read_reference(text, text == trimmed, name, sizeof name);
        const char *part = length ? getenv(name) : text;
        HC_REQUIRE(part && *part, HC_INVALID, "the variable %s is not set", name);
        size_t part_size = length ? strlen(part) : 1;
        HC_REQUIRE(part_size < size - used, HC_INVALID, "it must have under %zu bytes", size);
        memcpy(path + used, part, part_size);
        used += part_size;
        text += length ? length : 1;
    }
    path[used] = 0;
    return HC_OK;
}

/* The length of the one that is here, or 0. */
static size_t separator_at(const char *text) {
    static const char *const separators[] = {";",      ",",      " ",      "\t",     "\r",    "\n",
                                             "\uff1b", "\uff0c", "\u3001", "\u3000", "\u00a0"};
    for (size_t i = 0; i < HC_COUNT(separators); i++) {
        size_t length = strlen(separators[i]);
        if (*text == *separators[i] && strncmp(text, separators[i], length) == 0) return length;
    }
    return 0;
}

static const char *skip_separators(const char *text) {
    while (separator_at(text)) text += separator_at(text);
    return text;
}

bool hc_config_list_is_empty(const char *list) {
    return !*skip_separators(list);
}

bool hc_config_list_has(const char *list, const char *item) {
    size_t length = strlen(item);
    for (const char *at = skip_separators(list); *at; at = skip_separators(at)) {
        if (strncmp(at, item, length) == 0 && (!at[length] || separator_at(at + length)))
            return true;
        while (*at && !separator_at(at)) at++;
    }
    return false;
}

void hc_config_find_unknown_keys(json_t *object, const char *known, void (*warn)(const char *key)) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (!hc_config_list_has(known, key)) warn(key);
    }
}
