#include "tools/report/writer.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"

enum { BLOCK_SIZE = 256 << 10, LONGEST_NUMBER = 32 };

static void flush(hc_writer *out) {
    for (size_t done = 0; done < out->text.count && !out->error;) {
        ssize_t written = write(out->fd, out->text.items + done, out->text.count - done);
        if (written < 0 && errno != EINTR) out->error = errno;
        if (written > 0) done += (size_t)written;
    }
    out->text.count = 0;
}

bool hc_writer_make_room(hc_writer *out, size_t size) {
    if (out->fd >= 0) flush(out);
    size_t needed = HC_MAX(out->text.count + size + 1, out->fd >= 0 ? BLOCK_SIZE : 0);
    if (!out->error && HC_RESERVE(&out->text, needed) != HC_OK) out->error = ENOMEM;
    return !out->error;
}

hc_status hc_writer_end(hc_writer *out) {
    if (out->fd >= 0) flush(out);
    hc_free(out->text.items);
    HC_REQUIRE(!out->error, out->error == ENOMEM ? HC_NO_MEMORY : HC_CANNOT_WRITE, "%s",
               strerror(out->error));
    return HC_OK;
}

const char *hc_writer_take(hc_writer *out) {
    hc_put(out, "", 1);
    out->text.count = 0;
    return out->error ? "" : out->text.items;
}

static void put_decimal(hc_writer *out, int64_t number, int decimals) {
    char digits[LONGEST_NUMBER], *end = digits + sizeof digits, *at = end;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    for (int i = 0; i < decimals; i++, rest /= 10) *--at = (char)('0' + rest % 10);
    if (decimals) *--at = '.';
    do {
        *--at = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);

    if (number < 0) *--at = '-';
    hc_put(out, at, (size_t)(end - at));
}

void hc_put_integer(hc_writer *out, int64_t number) {
    put_decimal(out, number, 0);
}

void hc_put_thousandths(hc_writer *out, int64_t count) {
    put_decimal(out, count, 3);
}

void hc_put_real(hc_writer *out, double number) {
    enum { MOST_QUICK_DECIMALS = 6, FEWEST_DIGITS = 15, MOST_DIGITS = 17 };
    assert(isfinite(number));

    /* Nearly all are times or ratios that have been rounded. */
    double scale = 10;
    for (int decimals = 1; decimals <= MOST_QUICK_DECIMALS; decimals++, scale *= 10) {
        double scaled = nearbyint(number * scale);
        if (fabs(scaled) >= 0x1p53 || scaled / scale != number) continue;
        put_decimal(out, (int64_t)scaled, decimals);
        return;
    }

    char text[LONGEST_NUMBER];
    for (int digits = FEWEST_DIGITS; digits <= MOST_DIGITS; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    hc_put_text(out, text);
}

void hc_put_json_string(hc_writer *out, const char *text) {
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\') end++;
    if (!*end) {
        hc_put(out, "\"", 1);
        hc_put(out, text, (size_t)(end - text));
        hc_put(out, "\"", 1);
        return;
    }

    json_t *string = json_string(text);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    if (quoted)
        hc_put_text(out, quoted);
    else
        out->error = ENOMEM;
    free(quoted);
    json_decref(string);
}
