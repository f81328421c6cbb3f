/* CPython reads a table from its start for each line, which for every line of a long script takes
 * time in the square of its length. This goes on from where it last stopped.
 *
 * Each entry covers up to 8 instructions of 2 bytes. Its first byte has the top bit, which no other
 * has, then four for its form, and three for that count less one. */
#include "tools/check/line_table.h"

enum { STARTS_ENTRY = 0x80, INSTRUCTION_SIZE = 2, CURSORS = 8 };
enum { SAME_LINE_FORM = 10, NO_COLUMN_FORM = 13, LONG_FORM = 14 };

/* At the start of an entry. */
typedef struct cursor {
    uint64_t identity;
    size_t offset;
    int position, line;
} cursor;

static _Thread_local cursor cursors[CURSORS];

/* In groups of six bits, the lowest first. The lowest bit of all is the sign. */
static int read_signed(const unsigned char *byte) {
    unsigned value = *byte & 63;
    for (int shift = 6; *byte & 64 && shift < 32; shift += 6) value |= (*++byte & 63U) << shift;
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

static int change_of_line(const unsigned char *entry) {
    int form = *entry >> 3 & 15;
    if (form == NO_COLUMN_FORM || form == LONG_FORM) return read_signed(entry + 1);
    return form >= SAME_LINE_FORM && form < NO_COLUMN_FORM ? form - SAME_LINE_FORM : 0;
}

int hc_line_table_find(const hc_line_table *table, int position) {
    cursor *c = &cursors[table->identity % CURSORS];
    if (c->identity != table->identity || c->position > position)
        *c = (cursor){.identity = table->identity, .line = table->first_line};

    while (c->offset < table->size) {
        const unsigned char *entry = table->bytes + c->offset;
        int line = c->line + change_of_line(entry);
        int end = c->position + ((*entry & 7) + 1) * INSTRUCTION_SIZE;
        if (position < end) return line;

        c->position = end;
        c->line = line;
        do c->offset++;
        while (c->offset < table->size && !(table->bytes[c->offset] & STARTS_ENTRY));
    }
    return c->line;
}
