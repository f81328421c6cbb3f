/* Turning a recorded stack into the program's functions, files and lines. For one thread. Debug
 * information is read on first use, and kept until the command ends. */
#pragma once

#include <jansson.h>

/* The folder of the libraries that this command runs with. */
const char *library_folder(void);
/* A new stack, which the caller owns. It is without the frames of hostcann, of start-up code or of
 * Python's interpreter. */
json_t *symbolise(const json_t *stack);
