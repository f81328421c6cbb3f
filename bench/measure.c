#include "measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 21, SETTLE_US = 5000 };

double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void check(int status) {
    if (status == 0) return;
    fprintf(stderr, "failed with %d: %s\n", status,
            aclGetRecentErrMsg() ? aclGetRecentErrMsg() : "");
    exit(EXIT_FAILURE);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void print_header(const char *peer) {
    printf("| Work | Ours, ns | %s, ns | Ratio (quartiles) |\n|---|---|---|---|\n", peer);
}

void compare(const char *work, contender *ours, contender *peer) {
    double figures[3][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int side = 0; side < 2; side++) {
            usleep(SETTLE_US); /* so that the other's threads have stopped spinning */
            figures[side][round] = side ? peer() : ours();
        }
        figures[2][round] = figures[0][round] / figures[1][round];
    }
    for (int i = 0; i < 3; i++) qsort(figures[i], ROUNDS, sizeof(double), ascending);
    printf("| %s | %.0f | %.0f | %.3f (%.3f to %.3f) |\n", work, figures[0][ROUNDS / 2],
           figures[1][ROUNDS / 2], figures[2][ROUNDS / 2], figures[2][ROUNDS / 4],
           figures[2][3 * ROUNDS / 4]);
    fflush(stdout);
}
