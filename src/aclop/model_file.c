#include "aclop/model_file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "aclop/entry.h"
#include "aclop/model.h"
#include "base/bytes.h"

enum { VERSION = 1, DEEPEST_FOLDER = 3 };

static const char version_key[] = "hostcann_single_operator";

hc_status hc_aclop_model_write(const char *path, json_t *entry) {
    json_t *file = json_pack("{si sO}", version_key, VERSION, "entry", entry);
    hc_status status = hc_json_write(path, file);
    json_decref(file);
    return status;
}

static hc_status add_model(json_t *file) {
    json_int_t version = json_integer_value(json_object_get(file, version_key));
    HC_REQUIRE(version == VERSION, HC_CANNOT_PARSE, "its version is %lld, and must be %d",
               (long long)version, VERSION);

    hc_arena arena = {0};
    hc_aclop_call declared;
    hc_status status = hc_aclop_entry_read(json_object_get(file, "entry"), &arena, &declared);
    if (status == HC_OK) return hc_aclop_model_add(&declared, &arena);
    hc_arena_free(&arena);
    return status;
}

static bool is_ours(const void *data, size_t size) {
    enum { HEAD = 64 };
    return size > 0 && memmem(data, HC_MIN(size, HEAD), version_key, strlen(version_key));
}

hc_status hc_aclop_model_load(const void *data, size_t size) {
    HC_REQUIRE(is_ours(data, size), HC_CANNOT_PARSE,
               "it is not a model that hostcann's atc --singleop made");
    json_t *file;
    HC_TRY(hc_json_parse_object(data, size, &file));
    hc_status status = add_model(file);
    json_decref(file);
    return status;
}

static hc_status load_file(const char *path, size_t *count) {
    hc_bytes *bytes;
    HC_TRY(hc_bytes_map(path, &bytes));
    hc_status status = HC_OK;
    if (is_ours(bytes->data, bytes->size)) {
        status = hc_aclop_model_load(bytes->data, bytes->size);
        ++*count;
    }
    hc_release(bytes);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}

static hc_status load_folder(const char *folder, int depth, size_t *count) {
    DIR *listing = opendir(folder);
    HC_REQUIRE(listing, HC_CANNOT_READ, "cannot read %s: %s", folder, strerror(errno));

    hc_status status = HC_OK;
    for (const struct dirent *item; status == HC_OK && (item = readdir(listing));) {
        char path[PATH_MAX];
        struct stat about;
        int length = snprintf(path, sizeof path, "%s/%s", folder, item->d_name);
        if (item->d_name[0] == '.' || length >= PATH_MAX || stat(path, &about) != 0) continue;

        const char *suffix = strrchr(item->d_name, '.');
        if (S_ISDIR(about.st_mode) && depth < DEEPEST_FOLDER)
            status = load_folder(path, depth + 1, count);
        else if (S_ISREG(about.st_mode) && suffix && strcmp(suffix, ".om") == 0)
            status = load_file(path, count);
    }
    closedir(listing);
    return status;
}

hc_status hc_aclop_model_load_folder(const char *folder) {
    size_t count = 0;
    HC_TRY(load_folder(folder, 1, &count));
    HC_REQUIRE(count > 0, HC_CANNOT_READ, "%s has no model that hostcann's atc --singleop made",
               folder);
    return HC_OK;
}
