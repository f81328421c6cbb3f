#include "base/json.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

/* Takes the text. */
static hc_status parse(char *text, json_t **object) {
    json_error_t error;
    errno = 0;
    bool is_blank = text[strspn(text, " \t\r\n")] == 0;
    *object = json_loads(is_blank ? "{}" : text, 0, &error);
    bool ran_out = errno == ENOMEM; /* Jansson then reports bad syntax, or drops a character */
    hc_free(text);

    if (ran_out) json_decref(*object);
    HC_REQUIRE(!ran_out, HC_NO_MEMORY, "out of host memory");
    HC_REQUIRE(*object, HC_CANNOT_PARSE, "line %d, column %d: %s", error.line, error.column,
               error.text);
    return HC_OK;
}

static hc_status require_object(json_t *value) {
    if (json_is_object(value)) return HC_OK;
    json_decref(value);
    return hc_fail(HC_CANNOT_PARSE, "the top level must be a JSON object");
}

hc_status hc_json_parse_object(const char *data, size_t size, json_t **object) {
    char *text;
    HC_TRY(hc_text_decode(data, size, &text));
    HC_TRY(parse(text, object));
    return require_object(*object);
}

hc_status hc_json_read(const char *path, json_t **value) {
    char *text;
    HC_TRY(hc_text_read(path, &text));
    hc_status status = parse(text, value);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

hc_status hc_json_read_object(const char *path, json_t **object) {
    HC_TRY(hc_json_read(path, object));
    hc_status status = require_object(*object);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

json_t *hc_json_string(const char *text) {
    json_t *exact = json_string(text);
    return exact || !text ? exact : json_string(HC_PRINTABLE(text));
}

void hc_json_append(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) == 0) return;
    json_decref(*array);
    *array = NULL;
}

hc_status hc_json_format(const json_t *value, char **text) {
    const size_t flags = JSON_INDENT(1) | JSON_ENSURE_ASCII;
    size_t size = json_dumpb(value, NULL, 0, flags);
    *text = size ? hc_alloc(size + sizeof "\n") : NULL;
    if (*text && json_dumpb(value, *text, size, flags) == size) {
        (*text)[size] = '\n';
        return HC_OK;
    }
    hc_free(*text);
    *text = NULL;
    return hc_fail(HC_NO_MEMORY, "out of host memory for JSON");
}

hc_status hc_json_write(const char *path, const json_t *value) {
    char *text;
    HC_TRY(hc_json_format(value, &text));
    hc_status status = hc_file_replace(path, text, strlen(text));
    hc_free(text);
    return status;
}
