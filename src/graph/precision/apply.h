/* Giving each node of an open graph its precision. Where that is applied, the node's float32
 * operands are rounded to 16 bits on their way in and out, and keep their type. Arithmetic on
 * shapes and constants is left alone, as a compiler would do it on the host. */
#pragma once

#include "graph/copy.h"
#include "graph/options.h"

/* Copies all the nodes, once the inputs have their copies. Tells the listener what was chosen,
 * which constants do not fit, and which rules matched nothing. */
hc_status hc_copy_with_precision(hc_copier *c, hc_compile_options *options);
