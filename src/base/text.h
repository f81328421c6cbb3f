/* Text that a person wrote, in UTF-8 or, as Windows tools save it, UTF-16. */
#pragma once

#include "base/status.h"

/* Both give UTF-8 without a byte-order mark, to be freed with hc_free. Text that makes no sense
 * gives HC_CANNOT_PARSE. */
hc_status hc_text_decode(const char *data, size_t size, char **text);
hc_status hc_text_read(const char *path, char **text);

/* Copies as much as fits, without the white space around it, and gives `trimmed`. */
char *hc_text_trim(const char *text, char *trimmed, size_t size);

/* Copies text that came from a model or a program, so that it cannot drive a terminal or break a
 * line. Control characters and bytes that are not UTF-8 become \xNN. Text that does not fit ends
 * in "...". Escaping twice changes nothing more. Allocates nothing, and gives `escaped`. */
char *hc_text_escape(const char *text, char *escaped, size_t size);

/* The same as an argument for printf. It lasts to the end of the enclosing block. */
#define HC_PRINTABLE(text) hc_text_escape(text, (char[HC_PRINTABLE_SIZE]){0}, HC_PRINTABLE_SIZE)
enum { HC_PRINTABLE_SIZE = 4096 };
