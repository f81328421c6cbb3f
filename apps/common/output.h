/* A command's standard output and error. What cannot be written fails the command. */
#pragma once

enum { USAGE_ERROR = 2 }; /* an exit status */

/* First in main. Afterwards a closed pipe or a limit on file size fails the write, and does not end
 * the process. Programs that it starts are not affected. */
void output_begin(void);
/* Last in main. Gives the exit status, which is a failure if any output was lost. */
int output_end(const char *command, int status);
