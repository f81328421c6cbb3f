/* Timing two contenders in alternate rounds. */
#pragma once

#include "acl/acl.h"

/* Does one round, and gives nanoseconds for each operation. */
typedef double contender(void);

double now_ns(void);
/* Ends the program on any failure. */
void check(int status);
/* Prints how to call the program, and gives its exit status. */
int usage(const char *words);

void print_header(const char *peer);
void compare(const char *work, contender *ours, contender *peer);
