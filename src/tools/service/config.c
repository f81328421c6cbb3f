#include "tools/service/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/config_text.h"
#include "base/file.h"
#include "base/json.h"
#include "base/settings.h"
#include "base/text.h"
#include "tools/service/log.h"

enum { LOWEST_LEVEL = 10 }; /* any less would record nothing */

typedef struct named {
    const char *name;
    int value;
} named;

static const named switches[] = {{"true", 1}, {"on", 1}, {"false", 0}, {"off", 0}, {0}};
static const named levels[] = {{"ERROR", 10},
                               {"L0", 10},
                               {"LEVEL_CORE_TRACE", 10},
                               {"LEVEL_OUTLIER_ENENT", 10},
                               {"INFO", 20},
                               {"L1", 20},
                               {"LEVEL_NORMAL_TRACE", 20},
                               {"DETAILED", 30},
                               {"L2", 30},
                               {"LEVEL_DETAILED_TRACE", 30},
                               {"VERBOSE", 40},
                               {0}};
static const named core_metrics[] = {{"ACL_AICORE_ARITHMETIC_UTILIZATION", 0},
                                     {"ACL_AICORE_PIPE_UTILIZATION", 1},
                                     {"ACL_AICORE_MEMORY_BANDWIDTH", 2},
                                     {"ACL_AICORE_L0B_AND_WIDTH", 3},
                                     {"ACL_AICORE_RESOURCE_CONFLICT_RATIO", 4},
                                     {"ACL_AICORE_MEMORY_UB", 5},
                                     {"ACL_AICORE_L2_CACHE", 6},
                                     {"ACL_AICORE_PIPE_EXECUTE_UTILIZATION", 7},
                                     {"ACL_AICORE_MEMORY_ACCESS", 8},
                                     {"ACL_AICORE_NONE", 0xFF},
                                     {0}};

static char path[PATH_MAX];
static char text[1 << 16];
static uint64_t last_seen; /* a hash of the contents, since file times are too coarse */

hc_service_config hc_service_config_default(void) {
    hc_service_config config = {.level = 20, .core_metrics = 1, .task_level = "L0"};
    const char *home = hc_service_settings_read().home;
    snprintf(config.folder, sizeof config.folder, "%s/.ms_server_profiler", home ? home : ".");
    return config;
}

bool hc_service_config_keeps(const hc_service_config *config, const char *domain) {
    return hc_config_list_is_empty(config->domains) || hc_config_list_has(config->domains, domain);
}

static bool parse_number(const char *word, const named *names, double *number) {
    for (const named *n = names; n && n->name; n++) {
        if (strcasecmp(word, n->name) != 0) continue;
        *number = n->value;
        return true;
    }

    char *end;
    *number = strtod(word, &end);
    return *end == 0;
}

/* A number, also in quotes; a boolean; or one of the names, in any letter case. */
static hc_status read_number(const json_t *file, const char *key, const named *names, int low,
                             int high, int *result) {
    const json_t *value = json_object_get(file, key);
    if (!value || json_is_null(value)) return HC_OK;
    bool is_known = json_is_number(value) || json_is_boolean(value);
    double number = json_is_true(value) ? 1 : json_number_value(value);

    char trimmed[64], *word = NULL;
    if (json_is_string(value)) {
        word = hc_text_trim(json_string_value(value), trimmed, sizeof trimmed);
        if (!*word) return HC_OK;
        is_known = parse_number(word, names, &number);
    }

    HC_REQUIRE(is_known && number >= low && number <= high && number == (int)number, HC_INVALID,
               "\"%s\" must be a whole number from %d to %d%s%s%s%s", key, low, high,
               names ? ", or a name such as " : "", names ? names->name : "",
               word ? ", and is " : "", word ? word : "");
    *result = (int)number;
    return HC_OK;
}

static hc_status read_text(const json_t *file, const char *key, char *result, size_t size) {
    const json_t *value = json_object_get(file, key);
    if (!value || json_is_null(value)) return HC_OK;
    HC_REQUIRE(json_is_string(value) && json_string_length(value) < size, HC_INVALID,
               "\"%s\" must be a string of under %zu bytes", key, size);
    if (json_string_length(value)) snprintf(result, size, "%s", json_string_value(value));
    return HC_OK;
}

static hc_status read_folder(const json_t *file, char *folder, size_t size) {
    char typed[PATH_MAX] = "", expanded[PATH_MAX];
    HC_TRY(read_text(file, "prof_dir", typed, sizeof typed));
    if (hc_config_path(typed, expanded, size) != HC_OK)
        return hc_fail_within(HC_INVALID, "\"prof_dir\"");
    if (*expanded) memcpy(folder, expanded, strlen(expanded) + 1);
    return HC_OK;
}

/* One text, or a list of them. */
static hc_status read_domains(const json_t *file, char *domains, size_t size) {
    const json_t *list = json_object_get(file, "domain"), *item;
    if (!json_is_array(list)) return read_text(file, "domain", domains, size);
    size_t i, used = 0;
    json_array_foreach(list, i, item) {
        HC_REQUIRE(json_is_string(item) && json_string_length(item) + 1 < size - used, HC_INVALID,
                   "\"domain\" must list strings, of under %zu bytes in all", size);
        used += (size_t)snprintf(domains + used, size - used, "%s;", json_string_value(item));
    }
    return HC_OK;
}

static void warn_of_key(const char *key) {
    hc_service_log(ACL_WARNING, "%s: the key \"%s\" has no effect", path, key);
}

static const char known_keys[] =
    "enable metric_enable profiler_level timelimit profiler_step_num acl_task_time "
    "aclprofAicoreMetrics torch_prof_stack torch_prof_modules torch_prof_step_num "
    "acl_prof_task_time_level domain prof_dir";

static hc_status interpret(const json_t *file, hc_service_config *c) {
    HC_TRY(read_number(file, "enable", switches, 0, 1, &c->enable));
    HC_TRY(read_number(file, "metric_enable", switches, 0, 1, &c->metric_enable));
    HC_TRY(read_number(file, "profiler_level", levels, LOWEST_LEVEL, INT_MAX, &c->level));
    HC_TRY(read_number(file, "timelimit", NULL, 0, INT_MAX, &c->seconds));
    HC_TRY(read_number(file, "profiler_step_num", NULL, -1, INT_MAX, &c->steps));
    HC_TRY(read_number(file, "acl_task_time", NULL, 0, HC_TORCH_PROFILER, &c->task_mode));
    HC_TRY(read_number(file, "aclprofAicoreMetrics", core_metrics, -1, 0xFF, &c->core_metrics));
    HC_TRY(read_number(file, "torch_prof_stack", switches, 0, 1, &c->torch_stack));
    HC_TRY(read_number(file, "torch_prof_modules", switches, 0, 1, &c->torch_modules));
    HC_TRY(read_number(file, "torch_prof_step_num", NULL, 0, INT_MAX, &c->torch_steps));
    HC_TRY(read_text(file, "acl_prof_task_time_level", c->task_level, sizeof c->task_level));
    HC_TRY(read_domains(file, c->domains, sizeof c->domains));
    return read_folder(file, c->folder, sizeof c->folder);
}

/* Not mapped, since an editor may cut the file short meanwhile. Gives the size, or -errno. */
static ssize_t read_file(void) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (size < 0) size = -errno;
    if (fd >= 0) close(fd);
    return size == sizeof text ? -EFBIG : size;
}

static hc_status parse(ssize_t size, json_t **file) {
    HC_REQUIRE(size > 0, HC_CANNOT_READ, "%s", size ? strerror((int)-size) : "it is empty");
    return hc_json_parse_object(text, (size_t)size, file);
}

/* The user's own link is written through, so that it stays one. Anyone else's is replaced. */
static const char *path_to_write(char resolved[PATH_MAX]) {
    struct stat link;
    bool is_ours = lstat(path, &link) == 0 && link.st_uid == geteuid();
    return is_ours && realpath(path, resolved) ? resolved : path;
}

/* Takes the object. */
static void write_file(json_t *file) {
    char resolved[PATH_MAX];
    size_t size = json_dumpb(file, text, sizeof text - 1, JSON_INDENT(4));
    json_decref(file);
    if (size == 0 || size >= sizeof text) return;

    text[size++] = '\n';
    if (hc_file_replace(path_to_write(resolved), text, size) == HC_OK)
        last_seen = XXH3_64bits(text, size);
    else
        hc_service_log(ACL_WARNING, "%s", hc_message());
}

void hc_service_config_watch(const char *given) {
    char here[PATH_MAX / 2] = "";
    bool is_relative = *given != '/' && getcwd(here, sizeof here);
    snprintf(path, sizeof path, "%s%s%s", here, is_relative ? "/" : "", given);
    if (read_file() == -ENOENT)
        write_file(json_pack("{sissss}", "enable", 0, "prof_dir",
                             hc_service_config_default().folder, "profiler_level", "INFO"));
}

bool hc_service_config_poll(hc_service_config *config) {
    if (!*path) return false;
    ssize_t size = read_file();
    uint64_t seen = size < 0 ? (uint64_t)size : XXH3_64bits(text, (size_t)size);
    if (seen == last_seen) return false;
    last_seen = seen;

    json_t *file;
    *config = hc_service_config_default();
    hc_status status = parse(size, &file);
    if (status == HC_OK) {
        hc_config_find_unknown_keys(file, known_keys, warn_of_key);
        status = interpret(file, config);
        json_decref(file);
    }

    if (status != HC_OK)
        hc_service_log(ACL_ERROR, "keeping the last good settings: %s: %s", path, hc_message());
    return status == HC_OK;
}

void hc_service_config_switch_off(void) {
    json_t *file;
    if (!*path || parse(read_file(), &file) != HC_OK) return;
    json_object_set_new(file, "enable", json_integer(0));
    write_file(file);
}
