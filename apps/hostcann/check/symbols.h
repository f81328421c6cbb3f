/* Turning a recorded stack into the program's functions, files and lines. */
#pragma once

#include <jansson.h>

/* The folder of the libraries that this command runs with. */
const char *library_folder(void);
/* A new stack, without the frames of hostcann, of start-up code or of Python's interpreter. */
json_t *symbolise(const json_t *stack);
