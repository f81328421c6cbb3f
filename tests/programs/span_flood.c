/* Eight threads record a million spans as fast as they can. It prints how far memory grew. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "msServiceProfiler/msServiceProfiler.h"

static long peak_kilobytes(void) {
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    if (!file || !fread(status, 1, sizeof status - 1, file)) abort();
    fclose(file);
    return strtol(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10);
}

static void *flood(void *unused) {
    for (int i = 0; i < 125000; i++)
        SpanEndEx("modelExec", "ModelExecute", "{\"rid\":\"request-1\",\"batch\":4,\"type\":2}",
                  StartSpan());
    return unused;
}

int main(void) {
    pthread_t threads[8];
    long before = peak_kilobytes();
    for (int t = 0; t < 8; t++) pthread_create(&threads[t], NULL, flood, NULL);
    for (int t = 0; t < 8; t++) pthread_join(threads[t], NULL);
    StopServerProfiler();
    fprintf(stderr, "peak %ld KiB\n", peak_kilobytes() - before);
    return 0;
}
