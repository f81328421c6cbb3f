#include <string.h>

#include "api/aclop_call.h"
#include "ops/transfer.h"

static void destroy_set(void *self) {
    hc_attr_set *set = self;
    hc_arena_free(&set->arena);
    hc_free(set);
}

aclopAttr *aclopCreateAttr(void) {
    hc_call call = hc_call_begin(__func__);
    hc_attr_set *set = hc_call_ok(&call) ? hc_object_create(sizeof *set, destroy_set) : NULL;
    return hc_finish_create(&call, HC_HANDLE_ATTR_SET, set);
}

void aclopDestroyAttr(const aclopAttr *attr) {
    hc_call call = hc_call_begin(__func__);
    if (attr)
        hc_finish_destroy(&call, HC_HANDLE_ATTR_SET, attr);
    else
        hc_call_end(&call);
}

/* The set moves to a new arena, so that one which is changed again and again does not grow. */
static hc_status put(hc_attr_set *set, hc_attr attr) {
    if (hc_aclop_is_hint(attr.name)) return HC_OK;

    hc_arena arena = {0};
    hc_status status = hc_attrs_merge(&arena, set->attrs, HC_ATTRS(attr), &set->attrs);
    hc_arena_free(status == HC_OK ? &set->arena : &arena);
    if (status == HC_OK) set->arena = arena;
    return status;
}

/* A setter's call. The buffer holds its value on the way to the set. */
typedef struct setting {
    hc_call call;
    hc_attr_set *set;
    const char *name;
    void *buffer;
} setting;

static setting begin_setting(const char *function, aclopAttr *attr, const char *attrName) {
    setting s = {.call = hc_call_begin(function), .name = attrName};
    s.set = hc_arg(&s.call, HC_HANDLE_ATTR_SET, attr);
    HC_NOT_NULL(&s.call, attrName);
    return s;
}

static bool accept_list(setting *s, int count, const void *values) {
    HC_EXPECT(&s->call, count >= 0, "%s has %d values", s->name, count);
    HC_VERIFY(&s->call, values || !count, HC_NULL_ARGUMENT, "the values of %s are NULL", s->name);
    return hc_call_ok(&s->call);
}

static bool allocate_buffer(setting *s, size_t size) {
    if (hc_call_ok(&s->call)) s->buffer = hc_alloc(size + 1);
    return HC_STEP(&s->call, s->buffer ? HC_OK : HC_NO_MEMORY) == HC_OK;
}

static aclError finish_setting(setting *s, hc_attr_kind kind, size_t count) {
    hc_attr attr = {.name = s->name, .kind = kind, .count = count, .data = s->buffer};
    HC_STEP(&s->call, put(s->set, attr));
    hc_free(s->buffer);
    return hc_call_end(&s->call);
}

static aclError set_numbers(const char *function, aclopAttr *attr, const char *name, int count,
                            const void *values, hc_dtype given) {
    setting s = begin_setting(function, attr, name);
    bool are_reals = given == ACL_FLOAT;
    if (accept_list(&s, count, values) && allocate_buffer(&s, (size_t)count * sizeof(int64_t)) &&
        count > 0)
        hc_convert(s.buffer, are_reals ? ACL_DOUBLE : ACL_INT64, 1, values, given, 1, count);
    return finish_setting(&s, are_reals ? HC_ATTR_REALS : HC_ATTR_INTS, (size_t)count);
}

static aclError set_strings(const char *function, aclopAttr *attr, const char *name, int count,
                            const char **values) {
    setting s = begin_setting(function, attr, name);
    size_t size = 0;
    for (int i = 0; accept_list(&s, count, values) && i < count; i++)
        if (accept_list(&s, 1, values[i])) size += strlen(values[i]) + 1;

    if (allocate_buffer(&s, size)) {
        char *end = s.buffer;
        for (int i = 0; i < count; i++) end = stpcpy(stpcpy(end, i ? "," : ""), values[i]);
    }
    return finish_setting(&s, HC_ATTR_STRING, 0);
}

aclError aclopSetAttrBool(aclopAttr *attr, const char *attrName, uint8_t attrValue) {
    return set_numbers(__func__, attr, attrName, 1, &attrValue, ACL_BOOL);
}

aclError aclopSetAttrInt(aclopAttr *attr, const char *attrName, int64_t attrValue) {
    return set_numbers(__func__, attr, attrName, 1, &attrValue, ACL_INT64);
}

aclError aclopSetAttrFloat(aclopAttr *attr, const char *attrName, float attrValue) {
    return set_numbers(__func__, attr, attrName, 1, &attrValue, ACL_FLOAT);
}

aclError aclopSetAttrString(aclopAttr *attr, const char *attrName, const char *attrValue) {
    return set_strings(__func__, attr, attrName, 1, &attrValue);
}

aclError aclopSetAttrDataType(aclopAttr *attr, const char *attrName, aclDataType attrValue) {
    return set_numbers(__func__, attr, attrName, 1, &attrValue, ACL_INT32);
}

aclError aclopSetAttrListBool(aclopAttr *attr, const char *attrName, int numValues,
                              const uint8_t *values) {
    return set_numbers(__func__, attr, attrName, numValues, values, ACL_BOOL);
}

aclError aclopSetAttrListInt(aclopAttr *attr, const char *attrName, int numValues,
                             const int64_t *values) {
    return set_numbers(__func__, attr, attrName, numValues, values, ACL_INT64);
}

aclError aclopSetAttrListFloat(aclopAttr *attr, const char *attrName, int numValues,
                               const float *values) {
    return set_numbers(__func__, attr, attrName, numValues, values, ACL_FLOAT);
}

aclError aclopSetAttrListString(aclopAttr *attr, const char *attrName, int numValues,
                                const char **values) {
    return set_strings(__func__, attr, attrName, numValues, values);
}

aclError aclopSetAttrListDataType(aclopAttr *attr, const char *attrName, int numValues,
                                  const aclDataType values[]) {
    return set_numbers(__func__, attr, attrName, numValues, values, ACL_INT32);
}

aclError aclopSetAttrListListInt(aclopAttr *attr, const char *attrName, int numLists,
                                 const int *numValues, const int64_t *const values[]) {
    setting s = begin_setting(__func__, attr, attrName);
    size_t total = 0;
    accept_list(&s, numLists, numValues);
    for (int i = 0; accept_list(&s, numLists, values) && i < numLists; i++)
        if (accept_list(&s, numValues[i], values[i])) total += (size_t)numValues[i];

    if (allocate_buffer(&s, total * sizeof(int64_t))) {
        int64_t *next = s.buffer;
        for (int i = 0; i < numLists; i++)
            for (int j = 0; j < numValues[i]; j++) *next++ = values[i][j];
    }
    return finish_setting(&s, HC_ATTR_INTS, total);
}
