#include "aclop/cache.h"

#include <string.h>
#include <xxhash.h>

/* A signature holds the constants, so these two bound the cache's memory. */
enum { CAPACITY = 512, LONGEST_SIGNATURE = 16 << 10 };

/* All that compiling depends on, as bytes. */
typedef struct signature {
    size_t size; /* may pass the limit, and then the bytes are incomplete */
    char bytes[LONGEST_SIGNATURE];
} signature;

typedef struct entry {
    XXH128_hash_t hash; /* of the signature */
    hc_aclop_compiled *compiled;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry entries[CAPACITY]; /* the most recent first */
static size_t entry_count;

/* ---- Signatures ---- */

static void add_bytes(signature *s, const void *bytes, size_t size) {
    if (size && s->size + size <= sizeof s->bytes) memcpy(s->bytes + s->size, bytes, size);
    s->size += size;
}

static void add_integer(signature *s, int64_t value) {
    add_bytes(s, &value, sizeof value);
}

static void add_text(signature *s, const char *text) {
    add_bytes(s, text, strlen(text) + 1);
}

static void add_attr(signature *s, const hc_attr *attr) {
    add_text(s, attr->name);
    add_integer(s, attr->kind);
    add_integer(s, (int64_t)attr->count);
    if (attr->kind == HC_ATTR_STRING)
        add_text(s, attr->data);
    else
        add_bytes(s, attr->data, attr->count * sizeof(int64_t));
}

static void add_tensors(signature *s, const hc_aclop_tensor *tensors, int count) {
    add_integer(s, count);
    for (int i = 0; i < count; i++) {
        const hc_tensor *view = &tensors[i].view;
        int32_t head[] = {view->dtype, tensors[i].format, view->rank, view->data != NULL};
        add_bytes(s, head, sizeof head);
        add_bytes(s, view->dims, (size_t)view->rank * sizeof *view->dims);
        if (view->data) add_bytes(s, view->data, hc_dense_bytes(view));
    }
}

/* A program writes straight to an output only where that spoils no input. */
static void add_overlaps(signature *s, const hc_aclop_call *call) {
    for (int o = 0; o < call->output_count; o++)
        for (int i = 0; i < call->input_count; i++) {
            const hc_aclop_tensor *output = &call->outputs[o], *input = &call->inputs[i];
            uintptr_t written = (uintptr_t)output->address, read = (uintptr_t)input->address;
            if (written >= read + input->size || read >= written + output->size) continue;

            int64_t overlap[] = {o, i, (int64_t)(written - read)};
            add_bytes(s, overlap, sizeof overlap);
        }
}

/* False if the call is too large to keep. */
static bool hash_call(const hc_aclop_call *call, XXH128_hash_t *hash) {
    signature s;
    s.size = 0;
    add_text(&s, call->type);
    add_integer(&s, (int64_t)call->attrs.count);
    for (size_t i = 0; i < call->attrs.count; i++) add_attr(&s, &call->attrs.items[i]);
    add_tensors(&s, call->inputs, call->input_count);
    add_tensors(&s, call->outputs, call->output_count);
    add_overlaps(&s, call);

    if (s.size > sizeof s.bytes) return false;
    *hash = XXH3_128bits(s.bytes, s.size);
    return true;
}

/* ---- The list ---- */

/* Overwrites the entry at `position`. */
static void put_first(entry recent, size_t position) {
    memmove(entries + 1, entries, position * sizeof *entries);
    entries[0] = recent;
}

/* With a reference for the caller, or NULL. */
static hc_aclop_compiled *find(XXH128_hash_t hash) {
    hc_aclop_compiled *found = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < entry_count && !found; i++) {
        if (!XXH128_isEqual(entries[i].hash, hash)) continue;
        found = hc_retain(entries[i].compiled);
        put_first(entries[i], i);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void keep(XXH128_hash_t hash, hc_aclop_compiled *compiled) {
    pthread_mutex_lock(&lock);
    hc_aclop_compiled *evicted = NULL;
    if (entry_count == CAPACITY) evicted = entries[--entry_count].compiled;
    put_first((entry){.hash = hash, .compiled = hc_retain(compiled)}, entry_count++);
    pthread_mutex_unlock(&lock);
    hc_release(evicted);
}

hc_status hc_aclop_cache_get(const hc_aclop_type *type, const hc_aclop_call *call,
                             hc_aclop_compiled **compiled) {
    XXH128_hash_t hash;
    if (!hash_call(call, &hash)) return hc_aclop_compile(type, call, compiled);

    *compiled = find(hash);
    if (*compiled) return HC_OK;
    HC_TRY(hc_aclop_compile(type, call, compiled));
    keep(hash, *compiled);
    return HC_OK;
}
