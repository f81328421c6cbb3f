#include <ctype.h>
#include <math.h>
#include <string.h>

#include "mutate/mutate.h"

int64_t any_integer(void) {
    if (!one_in(4)) return (int64_t)below(one_in(4) ? 40 : 7) - 2;
    static const int bits[] = {7, 8, 12, 16, 18, 20, 22, 31, 32, 40, 43, 44, 62, 63, 63};
    uint64_t edge = (UINT64_C(1) << bits[below(HC_COUNT(bits))]) - below(2);
    return (int64_t)(one_in(4) ? -edge : edge);
}

double any_real(void) {
    static const double edges[] = {0.5,  0.25,  1.5,      -0.5,      1e-9, 1e-40,
                                   1e30, -1e30, INFINITY, -INFINITY, NAN};
    return one_in(2) ? (double)any_integer() : edges[below(HC_COUNT(edges))];
}

word any_word(const char *words) {
    word chosen = {""};
    for (size_t seen = 1, length; *(words += strspn(words, " ")); words += length) {
        length = strcspn(words, " ");
        if (one_in(seen++)) snprintf(chosen.text, sizeof chosen.text, "%.*s", (int)length, words);
    }
    return chosen;
}

bool mutate_splice(fuzz_draft *draft, size_t start, size_t end, const void *bytes, size_t size) {
    size_t rest = draft->size - end;
    if (start + size + rest > draft->room) return false;
    memmove(draft->data + start + size, draft->data + end, rest);
    if (size) memcpy(draft->data + start, bytes, size);
    draft->size = start + size + rest;
    return true;
}

size_t mutate_part(fuzz_draft *draft, size_t start, size_t end, void (*mutate)(fuzz_draft *)) {
    size_t room = draft->room - (draft->size - (end - start));
    fuzz_draft part = {malloc(room + 1), end - start, room};
    FUZZ_ASSERT(part.data);
    memcpy(part.data, draft->data + start, part.size);
    mutate(&part);
    mutate_splice(draft, start, end, part.data, part.size);
    free(part.data);
    return part.size;
}

static size_t end_of_text(const fuzz_draft *draft, size_t start) {
    return start + strnlen((char *)draft->data + start, draft->size - start);
}

void mutate_text_at(fuzz_draft *draft, size_t index, void (*mutate)(fuzz_draft *)) {
    size_t start = 0;
    for (; index > 0; index--) start = HC_MIN(end_of_text(draft, start) + 1, draft->size);
    size_t end = start + mutate_part(draft, start, end_of_text(draft, start), mutate);

    /* A zero byte would begin another text. */
    for (size_t i = start; i < end; i++)
        if (!draft->data[i]) draft->data[i] = ' ';
}

static bool change_number(fuzz_draft *draft) {
    size_t start = below(draft->size + 1);
    while (start < draft->size &&
           !(isdigit(draft->data[start]) && start && strchr(" :,;~=[", draft->data[start - 1])))
        start++;
    size_t end = start;
    while (end < draft->size && isdigit(draft->data[end])) end++;
    char text[32];
    int length = one_in(8) ? snprintf(text, sizeof text, "%g", any_real())
                           : snprintf(text, sizeof text, "%lld", (long long)any_integer());
    return end > start && mutate_splice(draft, start, end, text, (size_t)length);
}

void mutate_text(fuzz_draft *draft, const char *addition, size_t position) {
    if (one_in(3) && change_number(draft)) return;
    if (one_in(2) && mutate_splice(draft, position, position, addition, strlen(addition))) return;
    mutate_bytes(draft);
}
