/* Ascend C, the language of users' own kernels, as the 910B has it. docs/kernels.md is its manual.
 *
 * These templates only describe each call. libhostcann.so checks it and computes it, so a kernel is
 * fast even when it is built without optimisation. */
#pragma once

#include "parts/copy.h"
#include "parts/cube.h"
#include "parts/debug.h"
#include "parts/launch.h"
#include "parts/library.h"
#include "parts/matmul.h"
#include "parts/pipe.h"
#include "parts/reduce.h"
#include "parts/scalar.h"
#include "parts/sort.h"
#include "parts/sync.h"
#include "parts/tiling.h"
#include "parts/vector.h"
