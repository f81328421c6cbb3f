#include "base/json.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* Takes the text. */
static hc_status parse(char *text, json_t **object) {
    json_error_t error;
    errno = 0;
    *object = json_loads(text[strspn(text, " \t\r\n")] ? text : "{}", 0, &error);
    bool ran_out = errno == ENOMEM; /* which Jansson reports as bad syntax */
    hc_free(text);
    HC_REQUIRE(*object || !ran_out, HC_NO_MEMORY, "out of host memory");
    HC_REQUIRE(*object, ACL_ERROR_PARSE_FILE, "line %d, column %d: %s", error.line, error.column,
               error.text);
    if (json_is_object(*object)) return HC_OK;
    json_decref(*object);
    return hc_fail(ACL_ERROR_PARSE_FILE, "the top level must be a JSON object");
}

hc_status hc_json_parse_object(const char *data, size_t size, json_t **object) {
    char *text;
    HC_TRY(hc_text_decode(data, size, &text));
    return parse(text, object);
}

hc_status hc_json_read_object(const char *path, json_t **object) {
    char *text;
    HC_TRY(hc_text_read(path, &text));
    hc_status status = parse(text, object);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}
