#include "command.h"

#include <stdio.h>
#include <stdlib.h>

int show_help(const char *text) {
    fputs(text, stdout);
    return EXIT_SUCCESS;
}

int refuse_usage(const char *text) {
    fputs(text, stderr);
    return USAGE_ERROR;
}

bool parse_integer(const char *text, long low, long high, long *value) {
    char *end;
    *value = strtol(text, &end, 10);
    return end != text && !*end && *value >= low && *value <= high;
}

bool parse_real(const char *text, double low, double high, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && *value >= low && *value <= high;
}
