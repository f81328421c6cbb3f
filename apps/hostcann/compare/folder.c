/* A folder of dumps as the reference. A file's name says what it holds:
 *
 *     TYPE.NODE.NUMBER.output.INDEX.npy             ours
 *     TYPE.NODE.TASK.STREAM.TIME.output.INDEX.npy   an NPU's, once converted to .npy
 *     NODE.INDEX.TIME.npy                           the vendor's dumps of ONNX Runtime
 *     TENSOR.npy                                    anyone's
 *
 * Each tool puts _ for other characters of a name, so all but letters and digits count as that. */
#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compare/reference.h"
#include "graph/inspect/dump.h"
#include "model/npy.h"

enum { SHORTEST_TIME = 13, OF_TENSOR = -1 };

/* What a file holds. `output` is a node's, or OF_TENSOR. */
typedef struct key {
    char text[sizeof(hc_file_word) + 24];
} key;

static key key_of(const char *name, long output) {
    key k;
    int start = snprintf(k.text, sizeof k.text, "%ld:", output);
    snprintf(k.text + start, sizeof k.text - (size_t)start, "%s", hc_file_word_of(name).text);
    for (char *c = k.text + start; *c; c++)
        if (isascii(*c) && !isalnum((unsigned char)*c)) *c = '_';
    return k;
}

/* ---- Files' names ---- */

/* Cuts ".123" off the end, and gives the digits, or NULL. */
static const char *cut_number(char *name) {
    char *dot = strrchr(name, '.');
    if (!dot || !dot[1] || dot[1 + strspn(dot + 1, "0123456789")]) return NULL;
    *dot = 0;
    return dot + 1;
}

static bool cut_suffix(char *name, const char *suffix) {
    size_t length = strlen(name);
    if (length < strlen(suffix) || strcmp(name + length - strlen(suffix), suffix) != 0)
        return false;
    name[length - strlen(suffix)] = 0;
    return true;
}

/* `stem` is what came before ".output". */
static key key_of_output(char *stem, long output, long *number) {
    const char *last = cut_number(stem);
    bool has_time = last && strlen(last) >= SHORTEST_TIME;
    if (has_time && cut_number(stem)) cut_number(stem);
    if (last && !has_time) *number = strtol(last, NULL, 10);

    const char *after_type = strchr(stem, '.');
    return key_of(after_type ? after_type + 1 : stem, output);
}

/* False for a file that holds no result. `number` orders those of ours that have one key. */
static bool parse_name(const char *name, key *k, long *number) {
    char stem[NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%s", name);
    if (!cut_suffix(stem, ".npy")) return false;
    *k = key_of(stem, OF_TENSOR);
    *number = 0;

    const char *last = cut_number(stem), *index;
    if (!last) return true;
    if (cut_suffix(stem, ".input")) return false;

    if (cut_suffix(stem, ".output"))
        *k = key_of_output(stem, strtol(last, NULL, 10), number);
    else if (strlen(last) >= SHORTEST_TIME && (index = cut_number(stem)))
        *k = key_of(stem, strtol(index, NULL, 10));
    return true;
}

/* ---- Listing ---- */

typedef struct dump_file {
    key key;
    long number;
    const char *path;
} dump_file;

typedef struct listing {
    hc_arena arena;
    HC_VECTOR(dump_file) files; /* by key, and then by number */
} listing;

static int by_key(const void *first, const void *second) {
    return strcmp(((const dump_file *)first)->key.text, ((const dump_file *)second)->key.text);
}

static int by_key_and_number(const void *first, const void *second) {
    const dump_file *a = first, *b = second;
    int order = by_key(a, b);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

static hc_status add_entry(listing *l, const FTSENT *entry) {
    bool has_failed = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                      (entry->fts_info == FTS_NS && entry->fts_level == FTS_ROOTLEVEL);
    HC_REQUIRE(!has_failed, HC_CANNOT_READ, "cannot read %s: %s", entry->fts_path,
               strerror(entry->fts_errno));

    dump_file file;
    if (entry->fts_info != FTS_F || !parse_name(entry->fts_name, &file.key, &file.number))
        return HC_OK;
    file.path = hc_arena_printf(&l->arena, "%s", entry->fts_path);
    return file.path ? HC_PUSH(&l->files, file) : HC_NO_MEMORY;
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) : 0;
}

static hc_status require_one_execution(const listing *l) {
    for (size_t i = 1; i < l->files.count; i++) {
        const dump_file *a = &l->files.items[i - 1], *b = a + 1;
        int length = folder_length(a->path);
        bool share_folder =
            length == folder_length(b->path) && memcmp(a->path, b->path, (size_t)length) == 0;
        HC_REQUIRE(by_key(a, b) != 0 || share_folder, HC_INVALID,
                   "the folder holds more than one execution; give one of them, such as %.*s",
                   length, a->path);
    }
    return HC_OK;
}

static hc_status list_files(listing *l, const char *folder) {
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, NULL);
    HC_REQUIRE(walk, HC_CANNOT_READ, "cannot read %s: %s", folder, strerror(errno));
    hc_status status = HC_OK;
    for (FTSENT *entry; status == HC_OK && (entry = fts_read(walk));) status = add_entry(l, entry);
    fts_close(walk);
    HC_TRY(status);

    HC_REQUIRE(l->files.count, HC_INVALID, "%s has no .npy file of a node's output", folder);
    qsort(l->files.items, l->files.count, sizeof(dump_file), by_key_and_number);
    return require_one_execution(l);
}

/* ---- Matching ---- */

/* Nodes that share a key take its files in turn, from the last. */
static const char *take_file(listing *l, key k) {
    dump_file wanted = {.key = k}, *first = l->files.items, *end = first + l->files.count;
    dump_file *file = bsearch(&wanted, first, l->files.count, sizeof wanted, by_key);
    if (!file) return NULL;

    while (file + 1 < end && by_key(file + 1, &wanted) == 0) file++;
    while (!file->path && file > first && by_key(file - 1, &wanted) == 0) file--;
    const char *path = file->path;
    file->path = NULL;
    return path;
}

static hc_status read_output(reference *r, listing *l, const hc_node *node, int index) {
    const char *path = take_file(l, key_of(node->name, index));
    if (!path) path = take_file(l, key_of(node->outputs[index]->name, OF_TENSOR));
    if (!path) return HC_OK;

    array given;
    HC_TRY(npy_read(path, &given));
    return reference_set(r, node->outputs[index], &given);
}

static hc_status read_files(reference *r, listing *l, const hc_graph *graph, const char *folder) {
    HC_TRY(list_files(l, folder));
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const hc_node *node = graph->nodes.items[n];
        for (int i = 0; i < node->output_count && node->op != &hc_composite_RoundToHalf; i++)
            HC_TRY(read_output(r, l, node, i));
    }
    return HC_OK;
}

hc_status reference_read_folder(reference *r, const hc_graph *graph, const char *folder) {
    HC_TRY(reference_begin(r, graph, folder));
    listing l = {0};
    hc_status status = read_files(r, &l, graph, folder);
    hc_free(l.files.items);
    hc_arena_free(&l.arena);
    return status;
}
