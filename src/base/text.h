/* Text that a person wrote, in UTF-8 or, as Windows tools save it, UTF-16. */
#pragma once

#include "base/status.h"

/* Both give UTF-8 without a byte-order mark, to be freed with hc_free. Text that makes no sense
 * gives ACL_ERROR_PARSE_FILE. */
hc_status hc_text_decode(const char *data, size_t size, char **text);
hc_status hc_text_read(const char *path, char **text);

/* Copies as much as fits, without the white space around it, and gives `trimmed`. */
char *hc_text_trim(const char *text, char *trimmed, size_t size);
