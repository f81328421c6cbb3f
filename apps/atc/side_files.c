#include "side_files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

enum { LONGEST_LINE = 1024 };

static bool is_switch(const char *text) {
    return text && (strcasecmp(text, "on") == 0 || strcasecmp(text, "off") == 0);
}

/* Whether the line has a name, the separator, and a value, which it copies. */
static bool split_setting(const char *line, char separator, char value[LONGEST_LINE]) {
    const char *middle = strrchr(line, separator);
    return middle && middle > line && *hc_text_trim(middle + 1, value, LONGEST_LINE);
}

static bool is_pass_switch(const char *line) {
    char value[LONGEST_LINE];
    return split_setting(line, ':', value) && is_switch(value);
}

static bool is_ini_line(const char *line) {
    char value[LONGEST_LINE];
    bool is_heading = line[0] == '[' && line[strlen(line) - 1] == ']';
    return is_heading || line[0] == ';' || split_setting(line, '=', value);
}

static hc_status check_lines(char *text, bool (*is_valid)(const char *), const char *form) {
    for (size_t number = 1; text; number++) {
        char line[LONGEST_LINE], *whole = strsep(&text, "\n");
        whole[strcspn(whole, "#")] = 0;
        hc_text_trim(whole, line, sizeof line);
        HC_REQUIRE(!*line || is_valid(line), HC_CANNOT_PARSE,
                   "line %zu, \"%.200s\", is not of the form %s", number, line, form);
    }
    return HC_OK;
}

/* As in {"Switch": {"GraphFusion": {"SomePass": "off"}, "UBFusion": {"ALL": "on"}}}. */
static hc_status check_switch_groups(json_t *root) {
    json_t *groups = json_object_get(root, "Switch"), *group, *value;
    const char *kind, *name;
    HC_REQUIRE(json_is_object(groups), HC_CANNOT_PARSE, "it has no object named \"Switch\"");
    json_object_foreach(groups, kind, group) {
        HC_REQUIRE(json_is_object(group), HC_CANNOT_PARSE, "\"%s\" is not an object", kind);
        json_object_foreach(group, name, value) {
            HC_REQUIRE(is_switch(json_string_value(value)), HC_CANNOT_PARSE,
                       "\"%s\" must be \"on\" or \"off\"", name);
        }
    }
    return HC_OK;
}

/* Recipes have it both as JSON and, in an older form, as lines. */
static hc_status check_fusion_switches(char *text) {
    if (text[strspn(text, " \t\r\n")] != '{')
        return check_lines(text, is_pass_switch, "SomePass:on or SomePass:off");

    json_t *root;
    HC_TRY(hc_json_parse_object(text, strlen(text), &root));
    hc_status status = check_switch_groups(root);
    json_decref(root);
    return status;
}

static hc_status check_settings(char *text) {
    return check_lines(text, is_ini_line, "name=value");
}

static const struct side_file {
    const char *flag;
    hc_status (*check)(char *text); /* NULL if it is not text of a known form */
} side_files[] = {
    {"compress_weight_conf", NULL},
    {"fusion_switch_file", check_fusion_switches},
    {"mdl_bank_path", NULL},
    {"op_bank_path", NULL},
    {"op_debug_config", check_settings},
    {"op_precision_mode", check_settings},
    {"weight", NULL},
};

static hc_status check_file(const struct side_file *kind, const char *path) {
    HC_REQUIRE(access(path, R_OK) == 0, HC_CANNOT_READ, "cannot read %s: %s", path,
               strerror(errno));
    if (!kind->check) return HC_OK;

    char *text;
    HC_TRY(hc_text_read(path, &text));
    hc_status status = kind->check(text);
    hc_free(text);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

hc_status atc_check_side_file(const char *flag, const char *path) {
    for (size_t i = 0; i < HC_COUNT(side_files); i++) {
        if (strcmp(side_files[i].flag, flag) != 0) continue;
        hc_status status = check_file(&side_files[i], path);
        if (status != HC_OK) return hc_fail_within(status, "--%s", flag);
    }
    return HC_OK;
}
