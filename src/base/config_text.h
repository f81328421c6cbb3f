/* Values in config files, as people type them. */
#pragma once

#include <jansson.h>

#include "base/status.h"

/* Copies a path without the blanks around it, and with ~, $NAME and ${NAME} replaced as a shell
 * would. Fails if it cannot. */
hc_status hc_config_path(const char *typed, char *path, size_t size);

/* Items have commas, semicolons or blanks between them, which may be the full-width ones. */
bool hc_config_list_is_empty(const char *list);
/* An item that has such a character in it is found too. */
bool hc_config_list_has(const char *list, const char *item);

/* Calls `warn` with each of the object's keys that is not in the list. */
void hc_config_find_unknown_keys(json_t *object, const char *known, void (*warn)(const char *key));
