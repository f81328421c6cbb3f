#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

#define UTF8_MARK "\xef\xbb\xbf"

static bool starts_with(const char *data, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0;
}

static hc_status convert_utf16(const char *data, size_t size, char **end) {
    size_t room = 2 * size;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    HC_REQUIRE((intptr_t)converter != -1, HC_CANNOT_PARSE, "cannot read UTF-16: %s",
               strerror(errno));

    bool is_converted = iconv(converter, (char **)&data, &size, end, &room) != (size_t)-1;
    int error = errno;
    iconv_close(converter);
    HC_REQUIRE(is_converted, HC_CANNOT_PARSE, "cannot read UTF-16: %s", strerror(error));
    return HC_OK;
}

hc_status hc_text_decode(const char *data, size_t size, char **text) {
    bool is_utf16 = starts_with(data, size, "\xff\xfe") || starts_with(data, size, "\xfe\xff");
    if (starts_with(data, size, UTF8_MARK)) {
        data += strlen(UTF8_MARK);
        size -= strlen(UTF8_MARK);
    }

    char *start = hc_alloc((is_utf16 ? 2 * size : size) + 1);
    if (!start) return HC_NO_MEMORY;
    char *end = start;
    hc_status status = is_utf16 ? convert_utf16(data, size, &end) : HC_OK;
    if (!is_utf16 && size) end = mempcpy(start, data, size);
    if (status == HC_OK && start + strlen(start) != end)
        status = hc_fail(HC_CANNOT_PARSE, "it is not text: byte %zu is zero", strlen(start));
    if (status == HC_OK)
        *text = start;
    else
        hc_free(start);
    return status;
}

hc_status hc_text_read(const char *path, char **text) {
    hc_bytes *file;
    HC_TRY(hc_bytes_map(path, &file));
    hc_status status = hc_text_decode((const char *)file->data, file->size, text);
    hc_release(file);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

char *hc_text_trim(const char *text, char *trimmed, size_t size) {
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    size_t length = strlen(text);
    while (length > 0 && strchr(blanks, text[length - 1])) length--;
    snprintf(trimmed, size, "%.*s", (int)HC_MIN(length, size), text);
    return trimmed;
}
