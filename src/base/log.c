#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/settings.h"
#include "base/text.h"

static atomic_int override = -1;

void hc_log_set_level(int level) {
    override = level;
}

void hc_log(aclLogLevel level, const char *format, ...) {
    static const char *const names[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    int threshold = override >= 0 ? override : hc_settings_get()->log_level;
    if ((int)level < threshold || level >= HC_COUNT(names)) return;

    char text[2 * HC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "[%s] hostcann(%d,%d): %s\n", names[level], getpid(), gettid(),
            HC_PRINTABLE(text));
}
