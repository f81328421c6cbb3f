/* Turning an address in a module into functions, files and lines. For one thread. Debug information
 * is read on first use, and kept until the command ends. */
#pragma once

#include <jansson.h>

/* The folder of the libraries that this command runs with. */
const char *library_folder(void);
/* Gives a list that lasts: the frames for one that was recorded as a module and an offset. There
 * are several if functions were inlined there, with the innermost first. */
const json_t *symbolise(const json_t *recorded);
