/* Python runs a signal's handler only between bytecodes, so never while its main thread is inside
 * one of our calls. This runs the handlers from a wait, whichever binding made the call. */
#pragma once

#include <stdbool.h>

/* Whether this is the main thread of a process with an interpreter. */
bool hc_python_handles_signals_here(void);
/* True if a handler raised an exception, such as Ctrl-C's KeyboardInterrupt. Python raises it again
 * once the call has returned. `was_signalled` says that a signal has just cut a sleep short. */
bool hc_python_handle_signals(bool was_signalled);
