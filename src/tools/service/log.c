#include "tools/service/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"

void hc_service_log(aclLogLevel level, const char *format, ...) {
    static const char *const names[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    const char *chosen = hc_service_settings_read().log_level;
    size_t least = ACL_INFO;
    for (size_t i = 0; chosen && i < HC_COUNT(names); i++)
        if (strcasecmp(chosen, names[i]) == 0) least = i;
    if (level < least) return;

    char text[HC_MESSAGE_SIZE + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "[msservice_profiler] [PID:%d] [%s] %s\n", getpid(), names[level], text);
}
