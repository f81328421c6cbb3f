/* An analysis for people to read. Whatever the model named stays text in each form. */
#pragma once

#include "compare/analysis.h"

/* `title` says what was compared with what. */
void report_print(const analysis *a, const char *title);
hc_status report_write_csv(const analysis *a, const char *path);
hc_status report_write_html(const analysis *a, const char *title, const char *path);
