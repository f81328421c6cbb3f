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

int usage(const char *words) {
    fprintf(stderr, "usage: %s\n", words);
    return EXIT_FAILURE;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    if (x == y) return 0;
    return x < y ? -1 : 1;
}

static double quartile(double figures[ROUNDS], int which) {
    qsort(figures, ROUNDS, sizeof *figures, ascending);
    return figures[which * ROUNDS / 4];
}

static double time_round(contender *side) {
    usleep(SETTLE_US); /* so that the other's threads have stopped spinning */
    return side();
}

void print_header(const char *peer) {
    printf("| Work | Ours, ns | %s, ns | Ratio (quartiles) |\n|---|---|---|---|\n", peer);
}

void compare(const char *work, contender *ours, contender *peer) {
    double our_times[ROUNDS], peer_times[ROUNDS], ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        our_times[round] = time_round(ours);
        peer_times[round] = time_round(peer);
        ratios[round] = our_times[round] / peer_times[round];
    }

    printf("| %s | %.0f | %.0f | %.3f (%.3f to %.3f) |\n", work, quartile(our_times, 2),
           quartile(peer_times, 2), quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3));
    fflush(stdout);
}
