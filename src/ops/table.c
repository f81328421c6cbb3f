#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ops/define.h"

enum { MAX_OPS = 512 };

static const hc_op *by_name[MAX_OPS];
static size_t op_count;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static int compare_ops(const void *a, const void *b) {
    return strcmp((*(const hc_op *const *)a)->name, (*(const hc_op *const *)b)->name);
}

static void gather_families(void) {
#define X(family) hc_##family##_ops,
    const hc_op *const families[] = {HC_OP_FAMILIES(X)};
#undef X
    for (size_t i = 0; i < HC_COUNT(families); i++)
        for (const hc_op *op = families[i]; op->name && op_count < MAX_OPS; op++)
            by_name[op_count++] = op;
    qsort(by_name, op_count, sizeof(hc_op *), compare_ops);
}

const hc_op *hc_op_find(const char *name) {
    pthread_once(&once, gather_families);
    const hc_op *key = &(hc_op){.name = name};
    const hc_op *const *found = bsearch(&key, by_name, op_count, sizeof(hc_op *), compare_ops);
    return found ? *found : NULL;
}

const hc_op *hc_op_at(size_t index) {
    pthread_once(&once, gather_families);
    return index < op_count ? by_name[index] : NULL;
}
