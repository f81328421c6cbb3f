/* Workloads for DVPP. */
#pragma once

#include "scope.h"

void pictures(test_scope *t);
void video(test_scope *t);
