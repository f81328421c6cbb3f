/* A chain is several convolutions, each of which reads only the one before. They run together, a
 * band of lines at a time, so that the large images between them never leave the cache.
 *
 * Each result has the bits that it would have alone. A chain is made from kernels that have been
 * planned, so no stored model has one. */
#pragma once

#include "ops/op.h"

enum { HC_MOST_CHAIN_LAYERS = 8 };

typedef struct hc_chain {
    hc_kernel *layers[HC_MOST_CHAIN_LAYERS];
    int count;
} hc_chain;

/* Whether another layer might follow its last. */
bool hc_chain_is_open(const hc_chain *chain);
/* For an open chain, and a kernel whose first input is the last layer's result. */
bool hc_chain_takes(const hc_chain *chain, hc_kernel *next);

/* Whether an input of a layer comes from outside. Those are, in order, the inputs of the kernel. */
bool hc_chain_reads(const hc_chain *chain, int layer, int input);

/* A planned kernel, whose output is the last layer's. The layers must outlive it. */
hc_status hc_chain_create_kernel(const hc_chain *chain, hc_kernel **kernel);
