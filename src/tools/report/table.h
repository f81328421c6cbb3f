/* Writing a table, a cell at a time, as CSV, into a database, or both. Whatever a program named
 * stays text in each. The first failure sticks, and hc_table_end gives it. */
#pragma once

#include <math.h>

#include "tools/report/database.h"

typedef struct hc_table {
    hc_writer csv;
    hc_inserter rows;
    bool has_begun_row;

    int64_t dated_second; /* that `date` is of */
    char date[32];
} hc_table;

/* A number from JSON. Its value is NaN if there is none. */
typedef struct hc_figure {
    double value;
    bool is_integer;
} hc_figure;

#define HC_NO_FIGURE ((hc_figure){.value = NAN})

static inline bool hc_has_figure(hc_figure figure) {
    return !isnan(figure.value);
}

/* `columns` has commas between their names. */
void hc_table_begin(hc_table *table, const char *name, const char *columns, int fd,
                    hc_database *database);
/* Passes a failure of the caller's on. */
hc_status hc_table_end(hc_table *table, hc_status status);
void hc_row_end(hc_table *table);

void hc_cell_empty(hc_table *table);
/* NULL is an empty cell. */
void hc_cell_text(hc_table *table, const char *text);
void hc_cell_integer(hc_table *table, int64_t number);
void hc_cell_real(hc_table *table, double number);
void hc_cell_figure(hc_table *table, hc_figure figure);
/* Each of these is given nanoseconds. */
void hc_cell_milliseconds(hc_table *table, int64_t time);
void hc_cell_date(hc_table *table, int64_t time); /* in the local zone */
/* With digits that a double would lose. Only for CSV. */
void hc_cell_exact_microseconds(hc_table *table, int64_t time);

/* To the nearest microsecond. */
static inline double hc_milliseconds(double nanoseconds) {
    return nearbyint(nanoseconds / 1000) / 1000;
}
