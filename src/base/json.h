/* JSON files, through Jansson. */
#pragma once

#include <jansson.h>

#include "base/status.h"

/* Reads a JSON object that a person wrote: any byte-order mark is honoured, and an empty file is
 * an empty object. Fails with ACL_ERROR_INVALID_FILE or ACL_ERROR_PARSE_FILE. */
hc_status hc_json_read_object(const char *path, json_t **object);
hc_status hc_json_parse_object(const char *data, size_t size, json_t **object);
