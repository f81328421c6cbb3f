/* Filling one table of a database. Rows go in many at a time, since SQLite takes longer to begin
 * and end a statement than to store a row. The first failure sticks, and hc_inserter_end gives it.
 */
#pragma once

#include "tools/report/report.h"
#include "tools/report/writer.h"

typedef struct hc_pending_cell {
    int type; /* SQLite's */
    int text_size;
    union {
        int64_t integer;
        double real;
        size_t text_offset;
    };
} hc_pending_cell;

enum { HC_MOST_PENDING_CELLS = 512 };

typedef struct hc_inserter {
    hc_database *database;
    const char *table;
    int error; /* SQLite's */
    int column_count, cell_count;
    struct sqlite3_stmt *statement; /* for as many rows as can be pending, once there have been */
    hc_pending_cell cells[HC_MOST_PENDING_CELLS];
    hc_writer texts;
} hc_inserter;

/* Makes the table. `columns` has commas between their names. */
void hc_inserter_begin(hc_inserter *in, hc_database *database, const char *table,
                       const char *columns);
hc_status hc_inserter_end(hc_inserter *in);
void hc_inserter_end_row(hc_inserter *in);

void hc_insert_integer(hc_inserter *in, int64_t number);
void hc_insert_real(hc_inserter *in, double number);
/* It is copied. NULL is SQL's NULL. */
void hc_insert_text(hc_inserter *in, const char *text);
