#include "base/json.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

static hc_status parse_utf8(const char *text, size_t size, json_t **object) {
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) text += 3, size -= 3;
    while (size > 0 && isspace((unsigned char)text[size - 1])) size--;
    if (size == 0) text = "{}", size = 2;
    json_error_t error;
    *object = json_loadb(text, size, 0, &error);
    HC_REQUIRE(*object, ACL_ERROR_PARSE_FILE, "line %d, column %d: %s", error.line, error.column,
               error.text);
    if (json_is_object(*object)) return HC_OK;
    json_decref(*object);
    return hc_fail(ACL_ERROR_PARSE_FILE, "the top level must be a JSON object");
}

/* Windows tools save UTF-16. */
static hc_status parse_utf16(const char *data, size_t size, json_t **object) {
    size_t left = size, room = 2 * size;
    char *text = hc_alloc(room), *in = (char *)data, *out = text;
    if (!text) return HC_NO_MEMORY;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    hc_status status =
        opened && iconv(converter, &in, &left, &out, &room) != (size_t)-1
            ? parse_utf8(text, (size_t)(out - text), object)
            : hc_fail(ACL_ERROR_PARSE_FILE, "cannot read UTF-16: %s", strerror(errno));
    if (opened) iconv_close(converter);
    hc_free(text);
    return status;
}

hc_status hc_json_parse_object(const char *text, size_t size, json_t **object) {
    bool utf16 =
        size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
    return utf16 ? parse_utf16(text, size, object) : parse_utf8(text, size, object);
}

hc_status hc_json_read_object(const char *path, json_t **object) {
    hc_bytes *file;
    HC_TRY(hc_bytes_map(path, &file));
    hc_status status = hc_json_parse_object((const char *)file->data, file->size, object);
    hc_release(file);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}
