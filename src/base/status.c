#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static _Thread_local char message[HC_MESSAGE_SIZE];

void hc_message_set(const char *format, ...) {
    char text[HC_MESSAGE_SIZE]; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hc_text_escape(text, message, sizeof message);
}

void hc_message_prefix(const char *format, ...) {
    char context[HC_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    hc_message_set("%s: %s", context, message);
}

const char *hc_message(void) {
    return message;
}
