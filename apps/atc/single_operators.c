#include "single_operators.h"

#include <errno.h>
#include <string.h>

#include "aclop/entry.h"
#include "aclop/model.h"
#include "aclop/model_file.h"
#include "base/file.h"

enum { LONGEST_NAME = 200 };

/* Each tensor adds its type, its format and its dimensions. NULL if memory has run out. */
static const char *add_to_name(hc_arena *arena, const char *name, const hc_aclop_tensor *tensors,
                               int count) {
    for (int i = 0; i < count && name && strlen(name) < LONGEST_NAME; i++) {
        const hc_tensor *view = &tensors[i].view;
        name = hc_arena_printf(arena, "%s_%d_%d", name, view->dtype, tensors[i].format);
        for (int d = 0; d < view->rank && name; d++)
            name = hc_arena_printf(arena, "%s_%lld", name, (long long)view->dims[d]);
    }
    return name;
}

static hc_status check_entry(json_t *entry, size_t index, const char *folder, hc_arena *arena,
                             const char **path) {
    hc_aclop_call declared;
    HC_TRY(hc_aclop_entry_read(entry, arena, &declared));
    HC_TRY(hc_aclop_model_check(&declared));

    const char *name = hc_arena_printf(arena, "%zu_%s", index, declared.type);
    name = add_to_name(arena, name, declared.inputs, declared.input_count);
    name = add_to_name(arena, name, declared.outputs, declared.output_count);
    *path = name ? hc_arena_printf(arena, "%s/%.*s.om", folder, LONGEST_NAME, name) : NULL;
    return *path ? HC_OK : HC_NO_MEMORY;
}

static hc_status convert(json_t *list, const char *list_path, const char *folder, hc_arena *arena) {
    size_t count = json_array_size(list);
    HC_REQUIRE(count > 0, HC_CANNOT_PARSE, "%s must be a list of one operator or more", list_path);
    const char **paths = hc_arena_alloc(arena, count, sizeof *paths);
    if (!paths) return HC_NO_MEMORY;

    for (size_t i = 0; i < count; i++) {
        hc_status status = check_entry(json_array_get(list, i), i, folder, arena, &paths[i]);
        if (status != HC_OK) return hc_fail_within(status, "%s: entry %zu", list_path, i);
    }

    HC_REQUIRE(hc_make_folders(folder), HC_CANNOT_WRITE, "cannot write %s: %s", folder,
               strerror(errno));
    for (size_t i = 0; i < count; i++)
        HC_TRY(hc_aclop_model_write(paths[i], json_array_get(list, i)));
    return HC_OK;
}

hc_status atc_convert_operators(const char *list_path, const char *folder) {
    json_t *list;
    HC_TRY(hc_json_read(list_path, &list));

    hc_arena arena = {0};
    hc_status status = convert(list, list_path, folder, &arena);
    hc_arena_free(&arena);
    json_decref(list);
    return status;
}
