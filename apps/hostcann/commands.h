/* Each command gets the arguments after its name, and gives the exit status. */
#pragma once

enum { USAGE_ERROR = 2 };

#define LAUNCH_USAGE "hostcann launch -n RANKS [--] COMMAND [ARGUMENT...]"
int launch_main(int argc, char **argv);
