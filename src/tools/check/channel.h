/* A checked process's side of the command's log, which folder.h describes. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "base/status.h"
#include "tools/check/folder.h"
#include "tools/preload/preload.h"

extern const hc_preload_interface *hc_check_preload;

/* The others may only be called once this has succeeded. */
hc_status hc_channel_open(void);
/* Takes the object. A line that cannot be written is counted, and so fails the check. */
void hc_check_log(json_t *line);
/* Says that something was not checked, which fails the check. Safe in a signal handler. */
void hc_check_ran_short(hc_shortage shortage);
/* hc_alloc, with a failure passed to hc_check_ran_short. */
void *hc_check_alloc(size_t size);
/* The same for a status, such as HC_PUSH's. Gives whether it is HC_OK. */
bool hc_check_had_memory(hc_status status);

/* This process's record, or a stand-in while it has none. */
hc_process_record *hc_own_record(void);
void hc_own_record_claim(void);
/* Frees the record unless tasks are unfinished, and lets go of it. */
void hc_own_record_release(void);
/* Frees it whatever is unfinished, since a finding explains why. */
void hc_own_record_abandon(void);

void hc_channel_request_end(void);
bool hc_channel_must_end(void);
void hc_channel_restart_in_child(void);

typedef struct hc_path {
    char text[PATH_MAX];
} hc_path;

hc_path hc_check_path(const char *name);
