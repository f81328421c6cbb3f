/* HOSTCANN_FAULT: making chosen calls and tasks fail. docs/checking.md has the rules' form. */
#pragma once

#include "base/status.h"

/* If the rules make no sense, every call fails with a message that says why. */
void hc_faults_attach(const char *rules);
/* The code that a rule asked for, if the status came from one. Otherwise 0. */
int32_t hc_fault_code(hc_status status);
