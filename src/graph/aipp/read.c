/* Reading an AIPP file, which is protobuf text. */
#include <assert.h>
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

/* How many bytes to pass over, or 0 at a token. A comma before a digit is left in its number, so
 * that "0,5" is refused. */
static size_t blank_length(const char *text) {
    /* A byte-order mark, and the spaces that come from pasting a web page. */
    static const char *const blanks[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe3\x80\x80",
                                         "\xe2\x80\x8b"};
    for (size_t i = 0; i < HC_COUNT(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0) return strlen(blanks[i]);

    bool is_separator = *text == ';' || (*text == ',' && !isdigit((unsigned char)text[1]));
    return is_separator || isspace((unsigned char)*text) ? 1 : 0;
}

static void skip_blanks_and_comments(reader *r) {
    for (;;) {
        const char *text = r->next;
        size_t length = *text == '#' ? strcspn(text, "\r\n") : blank_length(text);
        if (length == 0) return;

        bool ends_line = *text == '\n' || (*text == '\r' && text[1] != '\n');
        if (ends_line) r->line++;
        r->next += length;
    }
}

/* Of a punctuation mark, a name or a number. */
static size_t token_length(const char *text) {
    if (*text && strchr("{}:", *text)) return 1;

    size_t length = 0;
    while (text[length] && !strchr("{}:#", text[length]) && !blank_length(text + length)) length++;
    return length;
}

static hc_status advance(reader *r) {
    skip_blanks_and_comments(r);
    const char *start = r->next;
    size_t length;

    if (*start == '"' || *start == '\'') {
        char quote = *start++;
        length = strcspn(start, (char[]){quote, '\n', 0});
        HC_REQUIRE(start[length] == quote, HC_INVALID, "a quotation is not closed");
        HC_REQUIRE(length > 0, HC_INVALID, "a quotation is empty");
        r->next = start + length + 1;
    } else {
        length = token_length(start);
        r->next = start + length;
    }

    r->token = hc_arena_printf(r->arena, "%.*s", (int)length, start);
    return r->token ? HC_OK : HC_NO_MEMORY;
}

static bool is(const reader *r, const char *token) {
    return strcmp(r->token, token) == 0;
}

static hc_status expect(reader *r, const char *token) {
    HC_REQUIRE(*r->token, HC_INVALID, "expected \"%s\", and found the end", token);
    HC_REQUIRE(is(r, token), HC_INVALID, "expected \"%s\", and found \"%.40s\"", token, r->token);
    return advance(r);
}

static bool is_a_count(const char *name) {
    return strstr(name, "_size") || strstr(name, "_pos_") || strstr(name, "resize_output_") ||
           strstr(name, "_rank");
}

static hc_status parse_number(const char *name, const char *text, double *number) {
    bool is_true = strcasecmp(text, "true") == 0;
    bool is_boolean = is_true || strcasecmp(text, "false") == 0;
    if (is_boolean) {
        *number = is_true ? 1 : 0;
    } else {
        char *end;
        *number = strtod(text, &end);
        bool is_number = end != text && (!*end || strcasecmp(end, "f") == 0);
        HC_REQUIRE(is_number && fabs(*number) <= INT32_MAX, HC_INVALID,
                   "%s is \"%.40s\", and must be a number, true or false", name, text);
    }

    bool is_whole = !is_boolean && *number == floor(*number);
    HC_REQUIRE(is_whole || !is_a_count(name), HC_INVALID,
               "%s is \"%.40s\", and must be a whole number", name, text);
    return HC_OK;
}

/* Stops at the value, so that a message about it gives its line. */
static hc_status read_setting(reader *r, hc_attr *setting) {
    const char *name = r->token;
    char kind = hc_attrs_kind(hc_op_Aipp.attributes, name);
    HC_REQUIRE(kind, HC_INVALID, "\"%.40s\" is not an AIPP setting", name);
    HC_TRY(advance(r));
    HC_TRY(expect(r, ":"));

    if (kind == 's') {
        *setting = HC_STRING(name, r->token);
        return HC_OK;
    }

    double *number = hc_arena_alloc(r->arena, 1, sizeof *number);
    if (!number) return HC_NO_MEMORY;
    *setting = (hc_attr){.name = name, .kind = HC_ATTR_REALS, .count = 1, .data = number};
    return parse_number(name, r->token, number);
}

static bool same_value(const hc_attr *a, const hc_attr *b) {
    return a->kind == HC_ATTR_STRING ? strcmp(a->data, b->data) == 0
                                     : hc_attr_real_at(a, 0) == hc_attr_real_at(b, 0);
}

static hc_status read_block(reader *r, hc_attrs *block) {
    hc_attr *settings = hc_arena_alloc(r->arena, MOST_SETTINGS, sizeof *settings);
    if (!settings) return HC_NO_MEMORY;
    *block = (hc_attrs){.items = settings};

    HC_TRY(expect(r, "aipp_op"));
    if (is(r, ":")) HC_TRY(advance(r));
    HC_TRY(expect(r, "{"));

    while (*r->token && !is(r, "}")) {
        hc_attr setting;
        HC_TRY(read_setting(r, &setting));

        const hc_attr *earlier = hc_attr_find(*block, setting.name);
        HC_REQUIRE(!earlier || same_value(earlier, &setting), HC_INVALID, "%s has two values",
                   setting.name);
        assert(block->count < MOST_SETTINGS); /* there are fewer names than that */
        if (!earlier) settings[block->count++] = setting;
        HC_TRY(advance(r));
    }
    return expect(r, "}");
}

static hc_status read_blocks(reader *r, hc_aipp_list *list) {
    HC_REQUIRE(strlen(r->next) <= LARGEST_FILE, HC_INVALID, "it is too large for an AIPP file");
    *list = (hc_aipp_list){.blocks = hc_arena_alloc(r->arena, MOST_BLOCKS, sizeof(hc_attrs))};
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

    reader r = {.arena = arena, .next = text, .line = 1};
    hc_status status = read_blocks(&r, list);
    hc_free(text);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s, line %d", path, r.line);
}
