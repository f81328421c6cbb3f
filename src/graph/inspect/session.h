/* When dumping begins and ends: with aclInit's file, or with aclmdlInitDump and its kin. Only one
 * of the two may be in charge at a time. Any thread may call these. */
#pragma once

#include "base/status.h"

/* The path may be NULL or empty. */
hc_status hc_dump_configure(const char *config_path);
/* For aclFinalize. It ends either kind. */
void hc_dump_unconfigure(void);

hc_status hc_dump_begin(void);
/* Replaces the config. A failure leaves the old one. */
hc_status hc_dump_set(const char *config_path);
hc_status hc_dump_end(void);
