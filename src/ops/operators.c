#include "ops/operators.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define X(name, ...) &hc_op_##name,
static const hc_op *kernel_ops[] = {HC_FUNCTIONS(X, X, X) HC_KERNELS(X)};
#undef X

#define X(name) &hc_composite_##name,
static const hc_op *composites[] = {HC_COMPOSITES(X)};
#undef X

static pthread_once_t sorted = PTHREAD_ONCE_INIT;

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const hc_op *const *)a)->name, (*(const hc_op *const *)b)->name);
}

static void sort_tables(void) {
    qsort(kernel_ops, HC_COUNT(kernel_ops), sizeof(hc_op *), compare_names);
    qsort(composites, HC_COUNT(composites), sizeof(hc_op *), compare_names);
}

static const hc_op *find(const hc_op *const *table, size_t count, const char *name) {
    pthread_once(&sorted, sort_tables);
    const hc_op *key = &(hc_op){.name = name};
    const hc_op *const *found = bsearch(&key, table, count, sizeof(hc_op *), compare_names);
    return found ? *found : NULL;
}

const hc_op *hc_kernel_op_find(const char *name) {
    return find(kernel_ops, HC_COUNT(kernel_ops), name);
}

const hc_op *hc_composite_find(const char *name) {
    return find(composites, HC_COUNT(composites), name);
}

const hc_op *hc_kernel_op_at(size_t index) {
    pthread_once(&sorted, sort_tables);
    return index < HC_COUNT(kernel_ops) ? kernel_ops[index] : NULL;
}

const hc_op *hc_composite_at(size_t index) {
    pthread_once(&sorted, sort_tables);
    return index < HC_COUNT(composites) ? composites[index] : NULL;
}
