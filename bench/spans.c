/* Prints the nanoseconds that a server's thread spends on a span, in bursts that fit in memory. */
#include <stdio.h>
#include <unistd.h>

#include "measure.h"
#include "msServiceProfiler/msServiceProfiler.h"

enum { BURSTS = 10, SPANS = 20000, INFO_LEVEL = 20 };

int main(void) {
    double total = 0;
    IsEnable(0);
    for (int burst = 0; burst < BURSTS; burst++) {
        double start = now_ns();
        for (int i = 0; i < SPANS; i++)
            if (IsEnable(INFO_LEVEL))
                SpanEndEx("work", "Engine", "{\"a\":1,\"b\":\"text\",\"c\":0.5}", StartSpan());
        total += now_ns() - start;
        usleep(200000);
    }
    printf("%.0f\n", total / BURSTS / SPANS);
    return 0;
}
