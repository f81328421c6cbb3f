/* A file that is printed in memory, and then written whole or not at all. */
#pragma once

#include <stdio.h>

#include "base/status.h"

typedef struct text_file {
    FILE *stream;
    char *text;
    size_t size;
} text_file;

/* It must stay where it is until its end. */
hc_status text_file_begin(text_file *file);
hc_status text_file_end(text_file *file, const char *path);
