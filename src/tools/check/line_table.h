/* The lines of a Python function's instructions, as CPython has stored them since 3.11. */
#pragma once

#include "base/status.h"

typedef struct hc_line_table {
    uint64_t identity;
    const unsigned char *bytes;
    size_t size;
    int first_line;
} hc_line_table;

/* The position is in bytes. An instruction that has no line gets that of the one before. */
int hc_line_table_find(const hc_line_table *table, int position);
