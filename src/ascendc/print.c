/* printf, DumpTensor and assertions. What a kernel prints goes straight to the standard output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ascendc/global.h"
#include "ascendc/local.h"
#include "ascendc/number.h"
#include "ascendc/order.h"

static bool is_being_repeated(void) {
    return hc_current_core && !hc_current_core->grid->run;
}

/* The value's own type decides its size, so a conversion's length is dropped. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void print_value(const char *flags, size_t length, char conversion, hc_asc_printed value) {
    char format[32];
    bool wants_integer = strchr("diouxX", conversion);
    snprintf(format, sizeof format, "%%%.*s%s%c", (int)HC_MIN(length, 24), flags,
             wants_integer ? "ll" : "", conversion);

    bool is_real = value.kind == 'f';
    double real = value.kind == 'u' ? (double)(uint64_t)value.integer : (double)value.integer;
    long long integer =
        hc_scalar_integer((hc_scalar){.integer = value.integer, .is_integer = !is_real});
    if (wants_integer)
        printf(format, integer);
    else if (conversion == 'c')
        printf(format, (int)integer);
    else if (conversion == 's')
        printf(format, value.kind == 's' && value.pointer ? value.pointer : "(not text)");
    else if (conversion == 'p')
        printf(format, value.pointer);
    else
        printf(format, is_real ? value.real : real);
}

void hc_asc_print(const char *format, const hc_asc_printed *values, size_t count) {
    if (is_being_repeated()) return;
    flockfile(stdout);
    for (const char *at = format; *at; at++) {
        size_t flags = *at == '%' ? strspn(at + 1, "-+ #.0123456789") : 0;
        const char *conversion = at + 1 + flags;
        if (*at == '%') conversion += strspn(conversion, "hlzjt");

        if (*at == '%' && at[1] == '%') {
            putchar(*++at);
        } else if (*at == '%' && count && *conversion && strchr("diouxXcspfFeEgGaA", *conversion)) {
            print_value(at + 1, flags, *conversion, *values++);
            count--;
            at = conversion;
        } else {
            putchar(*at);
        }
    }
    fflush(stdout);
    funlockfile(stdout);
}

void hc_asc_trap(const char *what, const char *file, int line) {
    if (hc_current_core)
        hc_core_stop(HC_CORE_BEGIN("an assertion", HC_PIPE_S), HC_BAD_CALL, "fails at %s:%d: %s",
                     file, line, what);
    fprintf(stderr, "%s:%d: the assertion fails: %s\n", file, line, what);
    abort();
}

void hc_asc_dump(hc_asc_operand source, uint32_t label, uint32_t count, uint32_t row_length) {
    hc_core *core = HC_CORE_BEGIN("DumpTensor", HC_PIPE_S);
    hc_order_all(core);
    size_t size = (size_t)hc_divide_up((int64_t)count * hc_traits(source.dtype)->bits, 8);
    bool is_global = source.tensor->memory == HC_GM;
    const char *bytes = is_global ? hc_global_use(core, source.tensor, 0, size, HC_GLOBAL_EITHER)
                                  : hc_local_reach(core, source.tensor, 0, size);
    if (is_being_repeated()) return;

    flockfile(stdout);
    printf("DumpTensor: desc=%u, %s, data_type=%s, position=%s\n[", label,
           hc_core_name_of(core->grid, core->number).text, hc_dtype_name(source.dtype),
           is_global ? "GM" : "local");
    for (uint32_t i = 0; i < count; i++) {
        if (i) fputs(row_length && i % row_length == 0 ? "],\n[" : ", ", stdout);
        printf("%.*Lg", hc_dtype_is_float(source.dtype) ? 7 : 20,
               hc_number_get(bytes, i, source.dtype));
    }
    puts("]");
    fflush(stdout);
    funlockfile(stdout);
}
