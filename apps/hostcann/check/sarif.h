/* Findings as SARIF 2.1.0, which code-scanning pages read. */
#pragma once

#include <jansson.h>

/* A new log with one run. Files under the current folder are named relative to it. */
json_t *sarif_log(const json_t *list);
