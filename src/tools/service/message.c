#include "tools/service/message.h"

/* Of two equal keys the last counts, as in other parsers. */
#define MEMBER(key)                                                                                \
    "ifnull((SELECT value FROM json_each(object) WHERE key = '" key "' AND type = 'text'"          \
    " ORDER BY id DESC LIMIT 1), '')"

/* It gives no row for a message that is no object. */
// clang-format off
static const char query[] =
    "WITH mended(text) AS (SELECT replace(rtrim(?1, ','), '^', '\"')),"
    " found(object) AS (SELECT CASE WHEN json_valid(?1) THEN ?1"
    "                               WHEN text GLOB '{*' THEN text"
    "                               ELSE '{' || text || '}' END FROM mended)"
    " SELECT " MEMBER("name") ", " MEMBER("domain") ", object FROM found"
    " WHERE CASE WHEN json_valid(object) THEN json_type(object) = 'object' END";
// clang-format on

int hc_service_message_prepare(sqlite3 *db, sqlite3_stmt **unpack) {
    return sqlite3_prepare_v2(db, query, -1, unpack, NULL);
}

int hc_service_message_unpack(sqlite3_stmt *unpack, hc_service_span *span) {
    sqlite3_bind_text(unpack, 1, span->attributes, -1, SQLITE_STATIC);
    int code = sqlite3_step(unpack);
    if (code != SQLITE_ROW) {
        span->name = span->attributes;
        span->attributes = "";
        return code;
    }

    span->name = (const char *)sqlite3_column_text(unpack, 0);
    span->domain = (const char *)sqlite3_column_text(unpack, 1);
    span->attributes = (const char *)sqlite3_column_text(unpack, 2);
    return span->name && span->domain && span->attributes ? SQLITE_OK : SQLITE_NOMEM;
}
