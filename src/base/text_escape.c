/* mbrtowc would follow the program's locale, and a failure's message must need no memory. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* Gives the length of the UTF-8 character at `text`, or 0 if there is none (RFC 3629). */
static size_t decode(const char *text, uint32_t *code) {
    static const uint32_t least_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }

    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= least_for_length[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

static bool is_printable(uint32_t code) {
    bool is_control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    bool breaks_or_reorders =
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !is_control && !breaks_or_reorders;
}

char *hc_text_escape(const char *text, char *escaped, size_t size) {
    static const char ellipsis[] = "...";
    assert(size >= sizeof ellipsis);
    size_t used = 0, cut = 0; /* `cut` is the last place where the ellipsis fits */
    while (*text) {
        char piece[sizeof "\\xNN"];
        uint32_t code;
        size_t taken = decode(text, &code), length = taken;
        if (taken && is_printable(code)) {
            memcpy(piece, text, length);
        } else {
            taken = 1;
            length = (size_t)snprintf(piece, sizeof piece, "\\x%02x", (uint8_t)*text);
        }

        if (used + length >= size) {
            memcpy(escaped + cut, ellipsis, sizeof ellipsis);
            return escaped;
        }
        memcpy(escaped + used, piece, length);
        used += length;
        text += taken;
        if (used + sizeof ellipsis <= size) cut = used;
    }
    escaped[used] = 0;
    return escaped;
}
