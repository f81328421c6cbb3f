#include "tools/report/database.h"

#include <sqlite3.h>

struct hc_database {
    sqlite3 *connection;
};

static hc_status status_of(int code) {
    if (code == SQLITE_OK) return HC_OK;
    return hc_fail(code == SQLITE_NOMEM ? HC_NO_MEMORY : HC_CANNOT_WRITE, "%s",
                   sqlite3_errstr(code));
}

hc_status hc_database_open(const char *path, hc_database **result) {
    hc_database *database = hc_alloc(sizeof *database);
    if (!database) return HC_NO_MEMORY;

    int code = sqlite3_open_v2(path, &database->connection,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_exec(database->connection,
                            "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; "
                            "PRAGMA synchronous = OFF; BEGIN",
                            NULL, NULL, NULL);
    if (code == SQLITE_OK)
        *result = database;
    else
        hc_database_destroy(database);
    return status_of(code);
}

hc_status hc_database_commit(hc_database *database) {
    return status_of(sqlite3_exec(database->connection, "COMMIT", NULL, NULL, NULL));
}

void hc_database_destroy(hc_database *database) {
    sqlite3_close(database->connection);
    hc_free(database);
}

/* ---- Statements ---- */

/* Takes the text. */
static int prepare(const hc_inserter *in, sqlite3_str *sql, sqlite3_stmt **statement) {
    char *text = sqlite3_str_finish(sql);
    int code = text ? sqlite3_prepare_v2(in->database->connection, text, -1, statement, NULL)
                    : SQLITE_NOMEM;
    sqlite3_free(text);
    return code;
}

static int run(sqlite3_stmt *statement) {
    sqlite3_step(statement);
    return sqlite3_reset(statement);
}

void hc_inserter_begin(hc_inserter *in, hc_database *database, const char *table,
                       const char *columns) {
    *in = (hc_inserter){.database = database, .table = table, .texts = HC_WRITER_IN_MEMORY};
    sqlite3_str *sql = sqlite3_str_new(database->connection);
    sqlite3_str_appendf(sql, "CREATE TABLE %s (", table);
    for (const char *column = columns; column; in->column_count++) {
        const char *comma = strchr(column, ',');
        sqlite3_str_appendf(sql, "\"%.*s\"%s", (int)strcspn(column, ","), column,
                            comma ? "," : ")");
        column = comma ? comma + 1 : NULL;
    }

    sqlite3_stmt *creation = NULL;
    in->error = prepare(in, sql, &creation);
    if (!in->error) in->error = run(creation);
    sqlite3_finalize(creation);
}

/* For the rows that are pending. OR FAIL spares SQLite a journal of each statement. */
static int prepare_insertion(hc_inserter *in) {
    sqlite3_str *sql = sqlite3_str_new(in->database->connection);
    sqlite3_str_appendf(sql, "INSERT OR FAIL INTO %s VALUES (?", in->table);
    for (int i = 1; i < in->cell_count; i++)
        sqlite3_str_appendall(sql, i % in->column_count == 0 ? "),(?" : ",?");
    sqlite3_str_appendall(sql, ")");

    sqlite3_finalize(in->statement);
    in->statement = NULL;
    return prepare(in, sql, &in->statement);
}

static int bind(const hc_inserter *in, int index, const char *texts) {
    const hc_pending_cell *cell = &in->cells[index];
    switch (cell->type) {
    case SQLITE_INTEGER: return sqlite3_bind_int64(in->statement, index + 1, cell->integer);
    case SQLITE_FLOAT: return sqlite3_bind_double(in->statement, index + 1, cell->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(in->statement, index + 1, texts + cell->text_offset,
                                 cell->text_size, SQLITE_STATIC);
    default: return sqlite3_bind_null(in->statement, index + 1);
    }
}

static void insert_pending(hc_inserter *in) {
    const char *texts = hc_writer_take(&in->texts);
    if (in->texts.error) in->error = SQLITE_NOMEM;
    if (!in->error && sqlite3_bind_parameter_count(in->statement) != in->cell_count)
        in->error = prepare_insertion(in);

    for (int i = 0; i < in->cell_count && !in->error; i++) in->error = bind(in, i, texts);
    if (!in->error) in->error = run(in->statement);
    in->cell_count = 0;
}

void hc_inserter_end_row(hc_inserter *in) {
    assert(in->cell_count % in->column_count == 0);
    if (in->cell_count + in->column_count > HC_MOST_PENDING_CELLS) insert_pending(in);
}

hc_status hc_inserter_end(hc_inserter *in) {
    if (in->cell_count > 0) insert_pending(in);
    sqlite3_finalize(in->statement);
    HC_TRY(hc_writer_end(&in->texts));
    return status_of(in->error);
}

/* ---- Cells ---- */

static void add_cell(hc_inserter *in, hc_pending_cell cell) {
    assert(in->cell_count < HC_MOST_PENDING_CELLS);
    in->cells[in->cell_count++] = cell;
}

void hc_insert_integer(hc_inserter *in, int64_t number) {
    add_cell(in, (hc_pending_cell){.type = SQLITE_INTEGER, .integer = number});
}

void hc_insert_real(hc_inserter *in, double number) {
    add_cell(in, (hc_pending_cell){.type = SQLITE_FLOAT, .real = number});
}

void hc_insert_text(hc_inserter *in, const char *text) {
    size_t size = text ? strnlen(text, INT32_MAX) : 0;
    add_cell(in, (hc_pending_cell){.type = text ? SQLITE_TEXT : SQLITE_NULL,
                                   .text_size = (int)size,
                                   .text_offset = in->texts.text.count});
    if (text) hc_put(&in->texts, text, size);
}
