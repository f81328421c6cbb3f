/* JSON files, through Jansson. */
#pragma once

#include <jansson.h>

#include "base/status.h"

/* Reads a JSON object that a person wrote: any byte-order mark is honoured, and an empty file is
 * an empty object. Fails with HC_CANNOT_READ or HC_CANNOT_PARSE. */
hc_status hc_json_read_object(const char *path, json_t **object);
hc_status hc_json_parse_object(const char *data, size_t size, json_t **object);
/* The same for a file that may hold a list. */
hc_status hc_json_read(const char *path, json_t **value);

/* A string for a name that need not be UTF-8. If it is not, it is escaped as by hc_text_escape. */
json_t *hc_json_string(const char *text);
/* Takes the item. An array that has missed one becomes NULL, as json_pack makes all that would hold
 * it, so one check at the end finds any lack of memory. */
void hc_json_append(json_t **array, json_t *item);

/* Both take a NULL value for a lack of memory. The text is indented ASCII with a final newline, to
 * be freed with hc_free. Writing is by hc_file_replace. */
hc_status hc_json_format(const json_t *value, char **text);
hc_status hc_json_write(const char *path, const json_t *value);
