/* Text on its way to a file, or kept in memory. A report has millions of numbers, and printf would
 * take most of its time. The first failure sticks, and hc_writer_end gives it. */
#pragma once

#include <string.h>

#include "base/alloc.h"

typedef struct hc_writer {
    HC_VECTOR(char) text;
    int fd;    /* -1 keeps all the text */
    int error; /* an errno */
} hc_writer;

#define HC_WRITER_TO(descriptor) ((hc_writer){.fd = (descriptor)})
#define HC_WRITER_IN_MEMORY HC_WRITER_TO(-1)

/* Writes what is left, and frees the rest. */
hc_status hc_writer_end(hc_writer *out);
/* For one in memory: gives what has been put, which lasts until the next is, and starts again. */
const char *hc_writer_take(hc_writer *out);

/* For hc_put. False after a failure. */
bool hc_writer_make_room(hc_writer *out, size_t size);

static inline void hc_put(hc_writer *out, const char *bytes, size_t size) {
    bool has_room = size < out->text.capacity - out->text.count;
    if (!has_room && !hc_writer_make_room(out, size)) return;
    memcpy(out->text.items + out->text.count, bytes, size);
    out->text.count += size;
}

static inline void hc_put_text(hc_writer *out, const char *text) {
    hc_put(out, text, strlen(text));
}

void hc_put_integer(hc_writer *out, int64_t number);
/* A count of thousandths, with all three decimals. */
void hc_put_thousandths(hc_writer *out, int64_t count);
/* With as few digits as give it back, and a point even if it is whole. It must be finite. */
void hc_put_real(hc_writer *out, double number);
void hc_put_json_string(hc_writer *out, const char *text);
