#include "graph/precision/rules.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

#define TYPE_PREFIX "OpType::"
#define BLANKS " \t"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t n = strlen(text); n > 0 && strchr(BLANKS, text[n - 1]);) text[--n] = 0;
    return text;
}

static hc_status add_rule(hc_precision_rules *rules, hc_precision_rule rule) {
    rule.order = rules->of_nodes.count + rules->of_types.count;
    if (rule.names_type) return HC_PUSH(&rules->of_types, rule);
    return HC_PUSH(&rules->of_nodes, rule);
}

hc_status hc_precision_keep(hc_precision_rules *rules, const char *node) {
    return add_rule(rules, (hc_precision_rule){.flag = "keep_dtype", .name = node});
}

void hc_precision_rules_clear(hc_precision_rules *rules) {
    hc_free(rules->of_nodes.items);
    hc_free(rules->of_types.items);
    hc_free(rules->mix_changes.items);
}

/* ---- Files with a rule on each line ---- */

/* A node's name, or OpType:: and an operator's. */
static hc_status parse_subject(char *text, hc_precision_rule *rule) {
    rule->names_type = strncasecmp(text, TYPE_PREFIX, strlen(TYPE_PREFIX)) == 0;
    rule->name = trim(rule->names_type ? text + strlen(TYPE_PREFIX) : text);
    HC_REQUIRE(*rule->name, HC_INVALID, "it names no node or type of operator");
    return HC_OK;
}

static hc_status parse_kept(hc_precision_rules *rules, char *line) {
    hc_precision_rule rule = {.flag = "keep_dtype"};
    HC_REQUIRE(!strcasestr(line, "InputDtype:"), HC_INVALID,
               "it gives types, so the file is one for --customize_dtypes");
    HC_TRY(parse_subject(line, &rule));
    return add_rule(rules, rule);
}

/* Any type but the two 16-bit floats leaves an operand as the model has it. */
static hc_status parse_type(const char *word, hc_dtype *dtype) {
    if (strcasecmp(word, "float") == 0) word = "float32";
    for (int type = 0; type < HC_DTYPE_LIMIT; type++) {
        *dtype = (hc_dtype)type;
        if (hc_dtype_in(*dtype, HC_STORABLE) && strcasecmp(word, hc_dtype_name(*dtype)) == 0)
            return HC_OK;
    }
    return hc_fail(HC_INVALID, "\"%s\" is not a type such as float16 or float32", word);
}

/* A type for each operand in turn. The last stands for the rest too. */
static hc_status parse_types(char *list, hc_precision *precision, uint32_t *narrow_operands) {
    int count = 0;
    for (char *word; (word = strsep(&list, ","));) {
        word = trim(word);
        if (!*word) continue;
        HC_REQUIRE(count <= HC_LAST_OPERAND_BIT, HC_INVALID, "it has more than %d types in a list",
                   HC_LAST_OPERAND_BIT + 1);

        hc_dtype dtype;
        HC_TRY(parse_type(word, &dtype));
        uint32_t this_and_later = HC_ALL_OPERANDS << count++;
        *narrow_operands &= ~this_and_later;
        if (!hc_dtype_in(dtype, HC_HALVES)) continue;

        HC_REQUIRE(precision->narrow == ACL_FLOAT || precision->narrow == dtype, HC_INVALID,
                   "one node cannot have both float16 and bfloat16");
        precision->narrow = dtype;
        *narrow_operands |= this_and_later;
    }
    HC_REQUIRE(count > 0, HC_INVALID, "a list of types is empty");
    return HC_OK;
}

/* Ends `text` before the label, and gives what follows the label, or NULL. */
static char *cut_at(char *text, const char *label) {
    char *found = strcasestr(text, label);
    if (!found) return NULL;
    *found = 0;
    return found + strlen(label);
}

/* NODE::InputDtype:...,OutputDtype:... Published files have one colon or two after a name. */
static hc_status parse_customized(hc_precision_rules *rules, char *line) {
    if (*line == '#') return HC_OK;
    char *outputs = cut_at(line, "OutputDtype:");
    char *inputs = cut_at(line, "InputDtype:");
    HC_REQUIRE(inputs && outputs, HC_INVALID,
               "it is not of the form NODE::InputDtype:float16,OutputDtype:float32");
    for (size_t n = strlen(line); n > 0 && strchr(":" BLANKS, line[n - 1]);) line[--n] = 0;

    hc_precision_rule rule = {.flag = "customize_dtypes"};
    HC_TRY(parse_subject(line, &rule));
    HC_TRY(parse_types(inputs, &rule.precision, &rule.precision.inputs));
    HC_TRY(parse_types(outputs, &rule.precision, &rule.precision.outputs));
    rule.precision.is_applied = rule.precision.narrow != ACL_FLOAT;
    return add_rule(rules, rule);
}

typedef hc_status line_parser(hc_precision_rules *rules, char *line);

static hc_status read_lines(hc_precision_rules *rules, hc_arena *arena, const char *path,
                            line_parser *parse) {
    char *text;
    HC_TRY(hc_text_read(path, &text));
    char *rest = hc_arena_printf(arena, "%s", text);
    hc_free(text);
    if (!rest) return HC_NO_MEMORY;

    for (size_t number = 1; *rest; number++) {
        char *line = rest, *end = rest + strcspn(rest, "\r\n");
        rest = end;
        if (*rest == '\r') rest++;
        if (*rest == '\n') rest++;
        *end = 0;

        line = trim(line);
        hc_status status = *line ? parse(rules, line) : HC_OK;
        if (status != HC_OK) return hc_fail_within(status, "line %zu", number);
    }
    return HC_OK;
}

hc_status hc_precision_read_kept(hc_precision_rules *rules, hc_arena *arena, const char *path) {
    return read_lines(rules, arena, path, parse_kept);
}

hc_status hc_precision_read_customized(hc_precision_rules *rules, hc_arena *arena,
                                       const char *path) {
    return read_lines(rules, arena, path, parse_customized);
}

/* ---- The lists of the mixed modes ---- */

static hc_status add_mix_changes(hc_precision_rules *rules, hc_arena *arena, hc_mix_change change,
                                 const json_t *types) {
    HC_REQUIRE(json_is_array(types), HC_INVALID, "it must be a list of operators' names");
    for (size_t i = 0; i < json_array_size(types); i++) {
        const char *type = json_string_value(json_array_get(types, i));
        HC_REQUIRE(type, HC_INVALID, "it must be a list of operators' names");
        char *copy = hc_arena_printf(arena, "%s", type);
        if (!copy) return HC_NO_MEMORY;
        change.type = trim(copy);
        HC_TRY(HC_PUSH(&rules->mix_changes, change));
    }
    return HC_OK;
}

static hc_status read_mix_list(hc_precision_rules *rules, hc_arena *arena, const char *name,
                               json_t *changes) {
    static const char *const names[] = {[HC_GRAY_LIST] = "gray-list",
                                        [HC_WHITE_LIST] = "white-list",
                                        [HC_BLACK_LIST] = "black-list"};
    size_t list = 0;
    while (list < HC_COUNT(names) && strcmp(name, names[list]) != 0) list++;
    HC_REQUIRE(list < HC_COUNT(names), HC_INVALID,
               "the lists are \"black-list\", \"white-list\" and \"gray-list\"");
    HC_REQUIRE(json_is_object(changes), HC_INVALID, "it must have \"to-add\" or \"to-remove\"");

    const char *action;
    json_t *types;
    json_object_foreach(changes, action, types) {
        hc_mix_change change = {.list = (hc_mix_list)list, .adds = strcmp(action, "to-add") == 0};
        HC_REQUIRE(change.adds || strcmp(action, "to-remove") == 0, HC_INVALID,
                   "\"%s\" is neither \"to-add\" nor \"to-remove\"", action);
        hc_status status = add_mix_changes(rules, arena, change, types);
        if (status != HC_OK) return hc_fail_within(status, "\"%s\"", action);
    }
    return HC_OK;
}

hc_status hc_precision_read_mix_lists(hc_precision_rules *rules, hc_arena *arena,
                                      const char *path) {
    json_t *file, *changes;
    const char *name;
    hc_status status = HC_OK;
    HC_TRY(hc_json_read_object(path, &file));
    json_object_foreach(file, name, changes) {
        status = read_mix_list(rules, arena, name, changes);
        if (status == HC_OK) continue;
        hc_message_prefix("\"%s\"", name);
        break;
    }
    json_decref(file);
    return status;
}
