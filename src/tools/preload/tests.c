/* What the plug-in for pytest calls. It is here because this library is loaded whether or not
 * hostcann has been yet. */
#include <stdlib.h>
#include <unistd.h>

#include "tools/preload/interpose.h"

void hc_preload_begin_tests(void);
void hc_preload_settle(void);

static atomic_int runner;

__attribute__((constructor)) static void inherit_runner(void) {
    const char *text = getenv(HC_CHECK_RUNNER);
    if (text) runner = (int)strtol(text, NULL, 10);
}

int test_runner(void) {
    return runner;
}

EXPORTED void hc_preload_begin_tests(void) {
    runner = getpid();
}

EXPORTED void hc_preload_settle(void) {
    HOOKED(hooks->settle());
}
