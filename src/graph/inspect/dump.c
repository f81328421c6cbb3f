#include "graph/inspect/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/npy.h"
#include "ops/transfer.h"

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

hc_file_word hc_file_word_of(const char *name) {
    hc_file_word word = {0};
    size_t length = strnlen(name, sizeof word.text - 1);
    while (length > 0 && continues_character(name[length])) length--;

    for (size_t i = 0; i < length; i++) {
        bool is_control = (unsigned char)name[i] < ' ' || name[i] == '\x7f';
        word.text[i] = (char)(is_control || name[i] == '/' ? '_' : name[i]);
    }
    bool names_a_folder = strspn(word.text, ".") == length;
    if (names_a_folder) word.text[0] = '_';
    return word;
}

/* ---- What is wanted ---- */

/* atc adds the host to the name of a model with free shapes. */
static bool is_named_by(const hc_dump_entry *entry, hc_model_names names) {
    if (!entry->model || strcmp(entry->model, names.graph) == 0) return true;
    if (!names.file || strncmp(names.file, entry->model, strlen(entry->model)) != 0) return false;
    const char *rest = names.file + strlen(entry->model);
    return !*rest || strncmp(rest, "_linux_", strlen("_linux_")) == 0;
}

const char *hc_dump_find_model(hc_dump_config *config, hc_model_names names) {
    const char *name = NULL;
    HC_FOREACH (entry, &config->entries) {
        if (!is_named_by(entry, names)) continue;
        entry->has_matched = true;
        if (!name) name = names.file ? names.file : names.graph;
        if (entry->model) name = entry->model;
    }
    return name;
}

static bool is_wanted(const hc_dump *dump, const hc_node *node) {
    HC_FOREACH (entry, &dump->config->entries)
        if (is_named_by(entry, dump->names) &&
            (!entry->layers || json_object_get(entry->layers, node->name)))
            return true;
    return false;
}

static void cross_off_nodes(const hc_graph *graph, json_t *layers) {
    HC_FOREACH (node, &graph->nodes) {
        json_object_del(layers, (*node)->name);
        for (int i = 0; i < HC_MAX_BODIES && (*node)->bodies[i]; i++)
            cross_off_nodes((*node)->bodies[i], layers);
    }
}

void hc_dump_check_layers(const hc_dump_config *config, hc_model_names names,
                          const hc_graph *source) {
    HC_FOREACH (entry, &config->entries) {
        if (!entry->layers || !is_named_by(entry, names)) continue;
        json_t *missing = json_copy(entry->layers), *unused;
        cross_off_nodes(source, missing);

        const char *layer;
        json_object_foreach(missing, layer, unused) {
            hc_dump_warn("the model \"%s\" computes no node named \"%s\"",
                         names.file ? names.file : names.graph, layer);
        }
        json_decref(missing);
    }
}

/* ---- Writing ---- */

/* NumPy has no bfloat16, and nothing smaller than a byte. */
static hc_dtype dtype_in_file(hc_dtype dtype) {
    const hc_dtype_traits *traits = hc_traits(dtype);
    bool numpy_lacks_it = dtype == ACL_BF16 || traits->bits < 16;
    if (traits->category == HC_CATEGORY_FLOAT) return numpy_lacks_it ? ACL_FLOAT : dtype;
    return traits->bits < 8 ? ACL_INT8 : dtype;
}

static char kind_in_numpy(const hc_dtype_traits *traits) {
    switch (traits->category) {
    case HC_CATEGORY_BOOL: return 'b';
    case HC_CATEGORY_FLOAT: return 'f';
    case HC_CATEGORY_COMPLEX: return 'c';
    default: return traits->is_unsigned ? 'u' : 'i';
    }
}

static hc_status write_as_it_is(const char *path, const hc_tensor *t) {
    char code[24];
    snprintf(code, sizeof code, "%c%zu", kind_in_numpy(hc_traits(t->dtype)),
             hc_dtype_size(t->dtype));
    return hc_npy_write(path, &(hc_npy_array){.type_code = code,
                                              .rank = (size_t)t->rank,
                                              .dims = t->dims,
                                              .data = t->data,
                                              .size = hc_dense_bytes(t)});
}

static hc_status write_tensor(const char *path, const hc_tensor *t) {
    hc_tensor shape = hc_dense_like(t, dtype_in_file(t->dtype));
    if (shape.dtype == t->dtype) return write_as_it_is(path, t);

    hc_datum widened;
    HC_TRY(hc_datum_create(&shape, &widened));
    hc_transfer(&widened.tensor, t);
    hc_status status = write_as_it_is(path, &widened.tensor);
    hc_datum_clear(&widened);
    return status;
}

static hc_status write_side(const hc_dump *dump, const hc_node *node, const char *side,
                            const hc_datum *data, int count) {
    for (int i = 0; i < count; i++) {
        if (!hc_present(&data[i].tensor)) continue;
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s.%s.%" PRIu64 ".%s.%d.npy", dump->folder, node->op->name,
                 hc_file_word_of(node->name).text, dump->node_count, side, i);
        HC_TRY(write_tensor(path, &data[i].tensor));
    }
    return HC_OK;
}

hc_status hc_dump_visit(void *context, const hc_visit *visit) {
    hc_dump *dump = context;
    const hc_node *node = visit->node;
    dump->node_count++;
    if (!is_wanted(dump, node)) return HC_OK;

    HC_REQUIRE(hc_make_folders(dump->folder), HC_CANNOT_WRITE, "cannot make %s: %s", dump->folder,
               strerror(errno));
    if (dump->config->dumps_inputs)
        HC_TRY(write_side(dump, node, "input", visit->inputs, node->input_count));
    if (dump->config->dumps_outputs)
        HC_TRY(write_side(dump, node, "output", visit->outputs, node->output_count));
    return HC_OK;
}
