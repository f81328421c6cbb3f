/* Reading an AIPP file, which is protobuf text. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "graph/aipp/aipp.h"
#include "ops/operators.h"

enum { MOST_BLOCKS = 256, MOST_SETTINGS = 128, LARGEST_FILE = 1 << 20 };

typedef struct reader {
    hc_arena *arena;
    const char *next;
    int line;
    const char *token; /* "" at the end */
} reader;

/* Byte-order marks, and the spaces that come from pasting a web page. */
static size_t blank_at(const char *text) {
    static const char *const blanks[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe3\x80\x80",
                                         "\xe2\x80\x8b"};
    for (size_t i = 0; i < HC_COUNT(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0) return strlen(blanks[i]);
    return isspace((unsigned char)*text) || *text == ';' ||
           (*text == ',' && !isdigit((unsigned char)text[1]));
}

static hc_status advance(reader *r) {
    for (size_t skip; (skip = *r->next == '#' ? strcspn(r->next, "\r\n") : blank_at(r->next));
         r->next += skip)
        r->line += *r->next == '\n' || (*r->next == '\r' && r->next[1] != '\n');
    const char *start = r->next;
    bool quoted = *start == '"' || *start == '\'';
    if (quoted) {
        r->next = ++start + strcspn(r->next + 1, (char[]){*r->next, '\n', 0});
        HC_REQUIRE(*r->next == start[-1], HC_INVALID, "a quotation is not closed");
        HC_REQUIRE(r->next > start, HC_INVALID, "a quotation is empty");
    } else if (*start && strchr("{}:", *start)) {
        r->next++;
    } else {
        while (*r->next && !strchr("{}:#", *r->next) && !blank_at(r->next)) r->next++;
    }
    r->token = hc_arena_printf(r->arena, "%.*s", (int)(r->next - start), start);
    r->next += quoted;
    return r->token ? HC_OK : HC_NO_MEMORY;
}

static bool is(const reader *r, const char *token) {
    return strcmp(r->token, token) == 0;
}

static hc_status expect(reader *r, const char *token) {
    HC_REQUIRE(is(r, token), HC_INVALID, "expected \"%s\", and found %s%.40s%s", token,
               *r->token ? "\"" : "the end", r->token, *r->token ? "\"" : "");
    return advance(r);
}

static bool is_a_count(const char *name) {
    return strstr(name, "_size") || strstr(name, "_pos_") || strstr(name, "resize_output_") ||
           strstr(name, "_rank");
}

static hc_status read_value(reader *r, hc_attr *setting) {
    const char *name = setting->name, *text = r->token;
    *setting = HC_STRING(name, text);
    if (hc_attrs_check((hc_attrs){1, setting}, hc_composite_Aipp.attributes) == HC_OK) return HC_OK;
    char *end;
    double number = strtod(text, &end);
    bool is_true = strcasecmp(text, "true") == 0,
         is_word = is_true || strcasecmp(text, "false") == 0;
    HC_REQUIRE(is_word || (end != text && (!*end || strcasecmp(end, "f") == 0) &&
                           fabs(number) <= INT32_MAX),
               HC_INVALID, "%s is \"%.40s\", and must be a number, true or false", name, text);
    HC_REQUIRE(!is_a_count(name) || (!is_word && number == floor(number)), HC_INVALID,
               "%s is \"%.40s\", and must be a whole number", name, text);
    *setting =
        (hc_attr){name, HC_ATTR_REALS, 1,
                  hc_arena_copy(r->arena, &(double){is_word ? is_true : number}, sizeof(double))};
    return setting->data ? HC_OK : HC_NO_MEMORY;
}

static bool same_value(const hc_attr *a, const hc_attr *b) {
    return a->kind == HC_ATTR_STRING ? strcmp(a->data, b->data) == 0
                                     : hc_attr_real_at(a, 0) == hc_attr_real_at(b, 0);
}

static hc_status read_block(reader *r, hc_attrs *block) {
    hc_attr *settings = hc_arena_alloc(r->arena, MOST_SETTINGS, sizeof *settings);
    if (!settings) return HC_NO_MEMORY;
    *block = (hc_attrs){0, settings};
    HC_TRY(expect(r, "aipp_op"));
    if (is(r, ":")) HC_TRY(advance(r));
    HC_TRY(expect(r, "{"));
    while (*r->token && !is(r, "}")) {
        hc_attr setting = {r->token};
        HC_REQUIRE(hc_attrs_allow(hc_composite_Aipp.attributes, r->token), HC_INVALID,
                   "\"%.40s\" is not an AIPP setting", r->token);
        HC_TRY(advance(r));
        HC_TRY(expect(r, ":"));
        HC_TRY(read_value(r, &setting));
        const hc_attr *earlier = hc_attr_find(*block, setting.name);
        HC_REQUIRE(!earlier || same_value(earlier, &setting), HC_INVALID, "%s has two values",
                   setting.name);
        if (!earlier) settings[block->count++] = setting;
        HC_TRY(advance(r));
    }
    return expect(r, "}");
}

static hc_status read_blocks(reader *r, hc_aipp_list *list) {
    HC_REQUIRE(strlen(r->next) <= LARGEST_FILE, HC_INVALID, "it is too large for an AIPP file");
    *list = (hc_aipp_list){0, hc_arena_alloc(r->arena, MOST_BLOCKS, sizeof(hc_attrs))};
    if (!list->blocks) return HC_NO_MEMORY;
    HC_TRY(advance(r));
    do {
        HC_REQUIRE(list->count < MOST_BLOCKS, HC_INVALID, "there are more than %d blocks",
                   MOST_BLOCKS);
        HC_TRY(read_block(r, &list->blocks[list->count++]));
    } while (*r->token);
    return HC_OK;
}

hc_status hc_aipp_read(const char *path, hc_arena *arena, hc_aipp_list *list) {
    char *text;
    HC_TRY(hc_text_read(path, &text));
    reader r = {arena, text, 1};
    hc_status status = read_blocks(&r, list);
    hc_free(text);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s, line %d", path, r.line);
}
