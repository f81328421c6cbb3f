#include "tree.h"

#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"

hc_status tree_root(char root[PATH_MAX]) {
    HC_REQUIRE(realpath("/proc/self/exe", root), HC_INVALID, "cannot read /proc/self/exe: %s",
               strerror(errno));

    dirname(dirname(root)); /* from ROOT/bin/hostcann, in place */
    return HC_OK;
}

/* What is there already stays, so several processes can make one view at once. */
static hc_status add_link(const char *view, const char *name, const char *target) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", view, name);

    char *slash = strrchr(path, '/');
    *slash = 0;
    bool has_folder = hc_make_folders(path);
    *slash = '/';

    HC_REQUIRE(has_folder && (symlink(target, path) == 0 || errno == EEXIST), HC_CANNOT_WRITE,
               "cannot make %s: %s", path, strerror(errno));
    return HC_OK;
}

static hc_status mirror_files(const char *root, const char *view) {
    FTS *walk = fts_open((char *[]){(char *)root, NULL}, FTS_LOGICAL, NULL);
    HC_REQUIRE(walk, HC_INVALID, "cannot read %s: %s", root, strerror(errno));

    hc_status status = HC_OK;
    for (FTSENT *entry; status == HC_OK && (entry = fts_read(walk));) {
        if (strcmp(entry->fts_name, "__pycache__") == 0) fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F)
            status = add_link(view, entry->fts_path + strlen(root) + 1, entry->fts_path);
    }

    fts_close(walk);
    return status;
}

static hc_status choose_view(const char *root, char view[PATH_MAX]) {
    const char *cache = getenv("XDG_CACHE_HOME"), *within = "";
    if (!cache || *cache != '/') {
        cache = getenv("HOME");
        within = "/.cache";
    }
    HC_REQUIRE(cache && *cache == '/', HC_INVALID,
               "neither XDG_CACHE_HOME nor HOME is a full path");

    int length = snprintf(view, PATH_MAX, "%s%s/hostcann/" HC_VERSION "-%016llx", cache, within,
                          (unsigned long long)XXH3_64bits(root, strlen(root)));
    HC_REQUIRE(length < PATH_MAX, HC_INVALID, "the cache folder's path is too long");
    return HC_OK;
}

hc_status tree_view(const char *root, char view[PATH_MAX]) {
    char path[PATH_MAX + 16], name[256], target[256];
    snprintf(path, sizeof path, "%s/links.txt", root);
    snprintf(view, PATH_MAX, "%s", root);
    FILE *links = fopen(path, "re");
    if (!links) return HC_OK;

    hc_status status = choose_view(root, view);
    if (status == HC_OK) status = mirror_files(root, view);
    while (status == HC_OK && fscanf(links, "%255s %255s", name, target) == 2)
        status = add_link(view, name, target);
    fclose(links);
    return status;
}
