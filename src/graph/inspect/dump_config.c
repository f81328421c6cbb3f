#include "graph/inspect/dump_config.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/config_text.h"
#include "base/file.h"
#include "base/sync.h"
#include "base/text.h"

#define REQUIRE(condition, ...) HC_REQUIRE(condition, HC_BAD_DUMP_CONFIG, __VA_ARGS__)

enum { LONGEST_WORD = 32, ROOM_BELOW_THE_PATH = 768 };

static hc_spinlock lock;
static hc_dump_config *_Atomic current;

void hc_dump_warn(const char *format, ...) {
    char text[2 * HC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "hostcann: warning: dump: %s\n", HC_PRINTABLE(text));
}

/* ---- Keys that we do not honour ---- */

static bool is_word(const json_t *value, const char *word) {
    char trimmed[LONGEST_WORD];
    if (!json_is_string(value)) return false;
    return strcasecmp(hc_text_trim(json_string_value(value), trimmed, sizeof trimmed), word) == 0;
}

/* Some keys have one value that asks for what we do anyway. torch_npu always gives that scene, and
 * a failure's message has all that there is to tell. */
static bool is_honoured(const char *key, const json_t *value) {
    static const struct {
        const char *key, *value;
    } harmless[] = {{"dump_op_switch", "off"}, {"dump_debug", "off"},
                    {"dump_data", "tensor"},   {"dump_level", "op"},
                    {"dump_level", "all"},     {"dump_scene", "lite_exception"}};
    for (size_t i = 0; i < HC_COUNT(harmless); i++)
        if (strcmp(key, harmless[i].key) == 0 && is_word(value, harmless[i].value)) return true;
    return strcmp(key, "dump_path") == 0 || strcmp(key, "dump_list") == 0 ||
           strcmp(key, "dump_mode") == 0 || strcmp(key, "dump_step") == 0;
}

static void warn_of_key(const char *key) {
    hc_dump_warn("the setting \"%s\" has no effect", key);
}

/* Without a list of models, these ask for other kinds of dump alone. */
static bool asks_for_models(json_t *block) {
    if (json_array_size(json_object_get(block, "dump_list")) > 0) return true;
    return json_object_get(block, "dump_path") && !json_object_get(block, "dump_scene") &&
           !is_word(json_object_get(block, "dump_debug"), "on");
}

/* ---- Reading ---- */

static hc_status read_mode(const json_t *mode, hc_dump_config *config) {
    bool is_all = is_word(mode, "all");
    config->dumps_inputs = is_all || is_word(mode, "input");
    config->dumps_outputs = is_all || is_word(mode, "output") || !mode;
    REQUIRE(config->dumps_inputs || config->dumps_outputs,
            "\"dump_mode\" must be \"input\", \"output\" or \"all\"");
    return HC_OK;
}

static bool parse_step(const char **at, uint64_t *step) {
    const char *digits = *at + strspn(*at, " ");
    if (*digits < '0' || *digits > '9') return false;
    char *end;
    *step = strtoull(digits, &end, 10);
    *at = end + strspn(end, " ");
    return true;
}

static hc_status read_steps(const json_t *steps, hc_dump_config *config) {
    static const char form[] = "\"dump_step\" must be a text such as \"0|2|5-9\"";
    if (json_is_integer(steps) && json_integer_value(steps) >= 0) {
        uint64_t step = (uint64_t)json_integer_value(steps);
        return HC_PUSH(&config->steps, (hc_step_range){step, step});
    }
    REQUIRE(!steps || json_is_string(steps), form);

    for (const char *at = steps ? json_string_value(steps) : ""; *at;) {
        hc_step_range range;
        REQUIRE(parse_step(&at, &range.first), form);
        range.last = range.first;
        if (*at == '-') {
            at++;
            REQUIRE(parse_step(&at, &range.last) && range.first <= range.last, form);
        }
        REQUIRE(!*at || *at == '|', form);
        if (*at) at++;
        HC_TRY(HC_PUSH(&config->steps, range));
    }
    return HC_OK;
}

static hc_status read_layers(const json_t *list, hc_dump_entry *entry) {
    static const char form[] = "\"layer\" must be a list of nodes' names";
    REQUIRE(!list || json_is_array(list), form);
    if (json_array_size(list) == 0) return HC_OK;

    entry->layers = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        REQUIRE(name, form);
        if (json_object_set_new(entry->layers, name, json_null()) != 0) return HC_NO_MEMORY;
    }
    return HC_OK;
}

static hc_status add_entry(json_t *item, hc_dump_config *config) {
    REQUIRE(json_is_object(item), "each item of \"dump_list\" must be an object");
    hc_config_find_unknown_keys(item, "model_name layer", warn_of_key);
    const json_t *name = json_object_get(item, "model_name");
    REQUIRE(!name || json_is_string(name), "\"model_name\" must be a text");

    hc_dump_entry entry = {.model = json_string_length(name) ? json_string_value(name) : NULL};
    HC_TRY(HC_PUSH(&config->entries, entry));
    return read_layers(json_object_get(item, "layer"),
                       &config->entries.items[config->entries.count - 1]);
}

static hc_status read_entries(const json_t *list, hc_dump_config *config) {
    for (size_t i = 0; i < json_array_size(list); i++)
        HC_TRY(add_entry(json_array_get(list, i), config));
    return config->entries.count ? HC_OK : HC_PUSH(&config->entries, (hc_dump_entry){0});
}

/* The path is made now, so that one which cannot be written fails the call that named it. */
static hc_status read_path(const json_t *typed, hc_dump_config *config) {
    char path[PATH_MAX], resolved[PATH_MAX], stamp[16];
    REQUIRE(json_is_string(typed), "\"dump_path\" must name a folder");
    if (hc_config_path(json_string_value(typed), path, sizeof path) != HC_OK)
        return hc_fail_within(HC_BAD_DUMP_CONFIG, "\"dump_path\"");
    REQUIRE(*path, "\"dump_path\" must name a folder");

    char inside[PATH_MAX + 2];
    snprintf(inside, sizeof inside, "%s/.", path);
    REQUIRE(hc_make_folders(path) && realpath(inside, resolved) && access(resolved, W_OK) == 0,
            "cannot write in %.300s: %s", path, strerror(errno));
    REQUIRE(strlen(resolved) < PATH_MAX - ROOM_BELOW_THE_PATH, "\"dump_path\" is too long");

    /* To the microsecond, so that two runs do not share a folder. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&now.tv_sec, &(struct tm){0}));
    snprintf(config->folder, sizeof config->folder, "%.*s/%s%06d", PATH_MAX - ROOM_BELOW_THE_PATH,
             resolved, stamp, (int)(now.tv_nsec / 1000));
    return HC_OK;
}

static void destroy_config(void *self) {
    hc_dump_config *config = self;
    HC_FOREACH (entry, &config->entries) {
        if (*config->folder && entry->model && !entry->has_matched)
            hc_dump_warn("no model named \"%s\" was loaded; a model's name is that of its .om "
                         "file, or of its graph",
                         entry->model);
        json_decref(entry->layers);
    }
    hc_free(config->entries.items);
    hc_free(config->steps.items);
    json_decref(config->file);
    hc_free(config);
}

static hc_status fill_config(json_t *block, hc_dump_config *config) {
    HC_TRY(read_mode(json_object_get(block, "dump_mode"), config));
    HC_TRY(read_steps(json_object_get(block, "dump_step"), config));
    HC_TRY(read_entries(json_object_get(block, "dump_list"), config));
    return read_path(json_object_get(block, "dump_path"), config);
}

static hc_status read_block(json_t *file, hc_dump_config **result) {
    static _Atomic uint64_t count;
    json_t *block = json_object_get(file, "dump"), *value;
    const char *key;
    if (!block) return HC_OK;

    REQUIRE(json_is_object(block), "\"dump\" must be an object");
    const json_t *list = json_object_get(block, "dump_list");
    REQUIRE(!list || json_is_array(list), "\"dump_list\" must be a list");
    json_object_foreach(block, key, value) {
        if (!is_honoured(key, value)) warn_of_key(key);
    }
    if (!asks_for_models(block)) return HC_OK;

    hc_dump_config *config = hc_object_create(sizeof *config, destroy_config);
    if (!config) return HC_NO_MEMORY;
    config->file = json_incref(file);
    config->number = ++count;

    hc_status status = fill_config(block, config);
    if (status == HC_OK)
        *result = config;
    else
        hc_release(config);
    return status;
}

hc_status hc_dump_config_read(const char *path, hc_dump_config **config) {
    json_t *file;
    *config = NULL;
    HC_TRY(hc_json_read_object(path, &file));
    hc_status status = read_block(file, config);
    json_decref(file);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

bool hc_dump_config_has_step(const hc_dump_config *config, uint64_t step) {
    HC_FOREACH (range, &config->steps)
        if (step >= range->first && step <= range->last) return true;
    return config->steps.count == 0;
}

/* ---- The process's own ---- */

hc_dump_config *hc_dump_config_current(void) {
    if (!atomic_load_explicit(&current, memory_order_relaxed)) return NULL;
    hc_spin_lock(&lock);
    hc_dump_config *config = hc_retain(current);
    hc_spin_unlock(&lock);
    return config;
}

void hc_dump_config_set(hc_dump_config *config) {
    hc_spin_lock(&lock);
    hc_dump_config *old = atomic_exchange(&current, config);
    hc_spin_unlock(&lock);
    hc_release(old);
}
