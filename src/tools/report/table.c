#include "tools/report/table.h"

#include <stdio.h>
#include <time.h>

#include "base/sync.h"

static bool has_csv(const hc_table *table) {
    return table->csv.fd >= 0;
}

static bool has_database(const hc_table *table) {
    return table->rows.database;
}

void hc_table_begin(hc_table *table, const char *name, const char *columns, int fd,
                    hc_database *database) {
    *table = (hc_table){.csv = HC_WRITER_TO(fd), .dated_second = -1};
    if (database) hc_inserter_begin(&table->rows, database, name, columns);
    if (!has_csv(table)) return;
    hc_put_text(&table->csv, columns);
    hc_put_text(&table->csv, "\r\n");
}

hc_status hc_table_end(hc_table *table, hc_status status) {
    hc_status of_csv = hc_writer_end(&table->csv);
    hc_status of_database = has_database(table) ? hc_inserter_end(&table->rows) : HC_OK;
    HC_TRY(status);
    HC_TRY(of_csv);
    return of_database;
}

void hc_row_end(hc_table *table) {
    if (has_csv(table)) hc_put(&table->csv, "\r\n", 2);
    if (has_database(table)) hc_inserter_end_row(&table->rows);
    table->has_begun_row = false;
}

/* ---- Cells ---- */

/* Gives whether there is CSV to write. */
static bool begin_cell(hc_table *table) {
    if (has_csv(table) && table->has_begun_row) hc_put(&table->csv, ",", 1);
    table->has_begun_row = true;
    return has_csv(table);
}

void hc_cell_empty(hc_table *table) {
    hc_cell_text(table, NULL);
}

/* The number of the control character that is here, or 0. Tabs and line ends do not count. */
static unsigned control_at(const unsigned char *at) {
    if (*at == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F) return at[1];
    bool is_control = (*at < ' ' && *at != '\t' && *at != '\n' && *at != '\r') || *at == 0x7F;
    return is_control ? *at : 0;
}

/* A spreadsheet must not run it as a formula, nor a terminal as an escape sequence. */
static void put_inert(hc_writer *out, const char *text) {
    bool needs_quotes = strpbrk(text, ",\"\r\n");
    if (needs_quotes) hc_put(out, "\"", 1);
    if (*text && strchr("=+-@\t\r", *text)) hc_put(out, "'", 1);

    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        const unsigned char *plain = at;
        while (*at && *at != '"' && !control_at(at)) at++;
        hc_put(out, (const char *)plain, (size_t)(at - plain));
        if (!*at) break;

        char escaped[8] = "\"\"";
        if (*at != '"') snprintf(escaped, sizeof escaped, "\\x%02x", control_at(at));
        hc_put_text(out, escaped);
        at += *at == 0xC2 ? 2 : 1;
    }
    if (needs_quotes) hc_put(out, "\"", 1);
}

void hc_cell_text(hc_table *table, const char *text) {
    if (begin_cell(table) && text) put_inert(&table->csv, text);
    if (has_database(table)) hc_insert_text(&table->rows, text);
}

void hc_cell_integer(hc_table *table, int64_t number) {
    if (begin_cell(table)) hc_put_integer(&table->csv, number);
    if (has_database(table)) hc_insert_integer(&table->rows, number);
}

void hc_cell_real(hc_table *table, double number) {
    if (begin_cell(table) && isfinite(number)) hc_put_real(&table->csv, number);
    if (has_database(table)) hc_insert_real(&table->rows, number);
}

void hc_cell_figure(hc_table *table, hc_figure figure) {
    if (!hc_has_figure(figure))
        hc_cell_empty(table);
    else if (figure.is_integer && fabs(figure.value) < 0x1p63)
        hc_cell_integer(table, (int64_t)figure.value);
    else
        hc_cell_real(table, figure.value);
}

void hc_cell_milliseconds(hc_table *table, int64_t time) {
    int64_t microseconds = (time + (time < 0 ? -500 : 500)) / 1000;
    hc_cell_real(table, (double)microseconds / 1000);
}

void hc_cell_date(hc_table *table, int64_t time) {
    enum { MICROSECOND_DIGITS = 6 };
    assert(time >= 0);
    time_t second = time / HC_SECOND;
    if (second != table->dated_second) {
        strftime(table->date, sizeof table->date,
                 "%Y-%m-%d %H:%M:%S:", localtime_r(&second, &(struct tm){0}));
        table->dated_second = second;
    }

    char text[sizeof table->date + MICROSECOND_DIGITS], *digits = stpcpy(text, table->date);
    int64_t rest = time % HC_SECOND / HC_MICROSECOND;
    for (int i = MICROSECOND_DIGITS; i-- > 0; rest /= 10) digits[i] = (char)('0' + rest % 10);
    digits[MICROSECOND_DIGITS] = 0;
    hc_cell_text(table, text);
}

void hc_cell_exact_microseconds(hc_table *table, int64_t time) {
    assert(!has_database(table));
    if (begin_cell(table)) hc_put_thousandths(&table->csv, time);
}
