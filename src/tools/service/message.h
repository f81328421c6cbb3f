/* The older calls give one message: a JSON object with the name and the domain in it. It may lack
 * its braces, and have carets for quotes.
 *
 * SQLite reads it, since it keeps any valid JSON as it is. Jansson refuses integers from 2^63 and
 * halves of surrogate pairs. Both functions give SQLite's codes. */
#pragma once

#include <sqlite3.h>

#include "tools/service/store.h"

int hc_service_message_prepare(sqlite3 *db, sqlite3_stmt **unpack);
/* Turns the message in `attributes` into all three texts, which last until `unpack` is reset. A
 * message that is no object becomes the name. */
int hc_service_message_unpack(sqlite3_stmt *unpack, hc_service_span *span);
