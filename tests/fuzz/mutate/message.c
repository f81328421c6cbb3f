/* Mutating protobuf messages: any field by its descriptor, and nodes by what operators take. */
#include <string.h>

#include "graph/control.h"
#include "graph/proto.h"
#include "mutate/mutate.h"
#include "om.pb-c.h"
#include "onnx.pb-c.h"

enum { LARGEST_REFILL = 4096, SPARE_ROOM = 1024 };

typedef const ProtobufCFieldDescriptor field;

typedef struct editor {
    hc_arena arena;
    HC_VECTOR(ProtobufCMessage *) messages; /* all of them, at any depth */
} editor;

static void *fresh(editor *e, size_t count, size_t size) {
    void *memory = hc_arena_alloc(&e->arena, count, size);
    FUZZ_ASSERT(memory);
    return memory;
}

static char *keep(editor *e, const char *text, size_t length) {
    return memcpy(fresh(e, length + 1, 1), text, length);
}

/* ---- Fields ---- */

static size_t element_size(field *f) {
    switch (f->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_BOOL:
    case PROTOBUF_C_TYPE_FLOAT: return sizeof(int32_t);
    case PROTOBUF_C_TYPE_BYTES: return sizeof(ProtobufCBinaryData);
    default: return sizeof(int64_t);
    }
}

static bool is_repeated(field *f) {
    return f->label == PROTOBUF_C_LABEL_REPEATED;
}

static void *member(ProtobufCMessage *m, unsigned offset) {
    return (char *)m + offset;
}

static size_t count_of(ProtobufCMessage *m, field *f) {
    if (is_repeated(f)) return *(size_t *)member(m, f->quantifier_offset);
    return f->quantifier_offset ? *(protobuf_c_boolean *)member(m, f->quantifier_offset) != 0
                                : *(void **)member(m, f->offset) != NULL;
}

static void *element(ProtobufCMessage *m, field *f, size_t index) {
    return is_repeated(f) ? *(char **)member(m, f->offset) + index * element_size(f)
                          : member(m, f->offset);
}

static void *any_element(ProtobufCMessage *m, field *f) {
    return count_of(m, f) ? element(m, f, below(count_of(m, f))) : NULL;
}

/* Gives a new and empty element: one more for a list, and otherwise the only one. */
static void *add_element(editor *e, ProtobufCMessage *m, field *f) {
    size_t count = is_repeated(f) ? count_of(m, f) : 0, size = element_size(f);
    if (is_repeated(f)) {
        void *grown = fresh(e, count + 1, size);
        if (count) memcpy(grown, element(m, f, 0), count * size);
        *(void **)member(m, f->offset) = grown;
        ++*(size_t *)member(m, f->quantifier_offset);
    } else if (f->quantifier_offset) {
        *(protobuf_c_boolean *)member(m, f->quantifier_offset) = true;
    }
    void *added = element(m, f, count);
    if (f->type == PROTOBUF_C_TYPE_STRING) *(const char **)added = "";
    if (f->type == PROTOBUF_C_TYPE_MESSAGE) {
        const ProtobufCMessageDescriptor *type = f->descriptor;
        protobuf_c_message_init(type, *(void **)added = fresh(e, 1, type->sizeof_message));
    }
    return added;
}

static void remove_element(ProtobufCMessage *m, field *f) {
    size_t count = count_of(m, f), index = one_in(2) ? count - 1 : below(count);
    if (is_repeated(f)) {
        memmove(element(m, f, index), element(m, f, index + 1),
                (count - index - 1) * element_size(f));
        --*(size_t *)member(m, f->quantifier_offset);
    } else if (f->quantifier_offset) {
        *(protobuf_c_boolean *)member(m, f->quantifier_offset) = false;
    } else {
        *(void **)member(m, f->offset) = NULL;
    }
}

static void gather(editor *e, ProtobufCMessage *m) {
    FUZZ_ASSERT(HC_PUSH(&e->messages, m) == HC_OK);
    for (field *f = m->descriptor->fields; f < m->descriptor->fields + m->descriptor->n_fields; f++)
        for (size_t i = 0; f->type == PROTOBUF_C_TYPE_MESSAGE && i < count_of(m, f); i++)
            gather(e, *(ProtobufCMessage **)element(m, f, i));
}

/* One of that type, or NULL. */
static void *any_message(const editor *e, const ProtobufCMessageDescriptor *type) {
    ProtobufCMessage *chosen = NULL;
    for (size_t i = 0, seen = 0; i < e->messages.count; i++)
        if (e->messages.items[i]->descriptor == type && one_in(++seen))
            chosen = e->messages.items[i];
    return chosen;
}

/* ---- Values ---- */

static const hc_op *any_operator(bool composite) {
    const hc_op *chosen = NULL;
    size_t seen = 0;
    for (size_t i = 0; !composite && hc_kernel_op_at(i); i++)
        if (one_in(++seen)) chosen = hc_kernel_op_at(i);
    for (size_t i = 0; composite && hc_composite_at(i); i++)
        if (one_in(++seen)) chosen = hc_composite_at(i);
    if (composite && one_in(++seen)) chosen = &hc_composite_If;
    if (composite && one_in(++seen)) chosen = &hc_composite_Loop;
    return chosen;
}

static const char *any_choice(editor *e) {
    word choice = any_word("NOTSET VALID SAME_UPPER SAME_LOWER constant edge reflect wrap nearest "
                           "linear cubic add mul max none sum reverse bidirectional circular "
                           "align_corners tf_crop_and_resize not_larger border reflection LSTM GRU "
                           "Relu ...ij,...jk ii->i i,i w.bin location offset length 4");
    return keep(e, choice.text, strlen(choice.text));
}

/* Names mean something only if they are used elsewhere. */
static const char *any_name(editor *e) {
    Hc__Onnx__NodeProto *node = any_message(e, &hc__onnx__node_proto__descriptor);
    if (!node || one_in(8)) return one_in(2) ? "" : any_choice(e);
    if (node->n_input && !one_in(3)) return node->input[below(node->n_input)];
    return node->n_output ? node->output[below(node->n_output)] : "";
}

static void change_bytes(editor *e, field *f, ProtobufCBinaryData *bytes) {
    fuzz_draft copy = {fresh(e, bytes->len + SPARE_ROOM, 1), bytes->len, bytes->len + SPARE_ROOM};
    if (copy.size) memcpy(copy.data, bytes->data, copy.size);
    if (strcmp(f->name, "g") == 0) {
        mutate_message(&copy, &hc__onnx__graph_proto__descriptor);
    } else if (strcmp(f->name, "bodies") == 0) {
        mutate_message(&copy, &hc__om__model__descriptor);
    } else if (strcmp(f->name, "raw_data") == 0 && copy.size >= sizeof(int64_t)) {
        if (one_in(3))
            ((float *)copy.data)[below(copy.size / sizeof(float))] = (float)any_real();
        else
            ((int64_t *)copy.data)[below(copy.size / sizeof(int64_t))] = any_integer();
    } else if (one_in(2)) {
        copy.size =
            strlen(strcpy((char *)copy.data, any_choice(e))); // NOLINT(*.strcpy): it is short
    } else {
        mutate_bytes(&copy);
    }
    *bytes = (ProtobufCBinaryData){copy.size, copy.data};
}

static void change_value(editor *e, field *f, void *value) {
    switch (f->type) {
    case PROTOBUF_C_TYPE_BOOL: *(protobuf_c_boolean *)value ^= 1; break;
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32:
        *(int32_t *)value = (int32_t)(one_in(2) ? (int64_t)below(17) : any_integer());
        break;
    case PROTOBUF_C_TYPE_FLOAT: *(float *)value = (float)any_real(); break;
    case PROTOBUF_C_TYPE_DOUBLE: *(double *)value = any_real(); break;
    case PROTOBUF_C_TYPE_STRING: *(const char **)value = any_name(e); break;
    case PROTOBUF_C_TYPE_BYTES: change_bytes(e, f, value); break;
    case PROTOBUF_C_TYPE_MESSAGE: break;
    default: *(int64_t *)value = any_integer();
    }
}

/* Fields that are set are the likelier to matter. */
static void change_field(editor *e, ProtobufCMessage *m) {
    field *f;
    do f = &m->descriptor->fields[below(m->descriptor->n_fields)];
    while (!count_of(m, f) && !one_in(12));
    void *old = any_element(m, f);
    bool holds_message = f->type == PROTOBUF_C_TYPE_MESSAGE;
    if (old && one_in(holds_message ? 2 : 6)) {
        remove_element(m, f);
    } else if (!old || (is_repeated(f) && (holds_message || one_in(4)))) {
        void *added = add_element(e, m, f);
        if (old) memcpy(added, old, element_size(f));
        change_value(e, f, added);
    } else {
        change_value(e, f, old);
    }
}

/* ---- Nodes and tensors. The two schemas name their fields differently. ---- */

static field *field_named(const ProtobufCMessage *m, const char *name, const char *other_name) {
    field *f = protobuf_c_message_descriptor_get_field_by_name(m->descriptor, name);
    return f ? f : protobuf_c_message_descriptor_get_field_by_name(m->descriptor, other_name);
}

static void add_attribute(editor *e, ProtobufCMessage *node, const hc_op *op) {
    static const char kinds[] = "fis  FI"; /* by ONNX's number, from 1 */
    static const char *const onnx_fields[] = {"f", "i", "s", "", "", "floats", "ints"},
                             *const om_fields[] = {"reals", "ints",  "text", "",
                                                   "",      "reals", "ints"};
    word spec = any_word(op->attributes);
    size_t length = strcspn(spec.text, ":"),
           kind = (size_t)(strchr(kinds, spec.text[length + 1]) - kinds);
    field *list = field_named(node, "attribute", "attributes");
    ProtobufCMessage **added = add_element(e, node, list), *attribute = *added;
    *(char **)add_element(e, attribute, field_named(attribute, "name", "")) =
        keep(e, spec.text, length);
    field *f = field_named(attribute, om_fields[kind], onnx_fields[kind]),
          *type = field_named(attribute, "type", "");
    if (type) {
        *(int32_t *)add_element(e, attribute, type) = (int32_t)kind + 1;
        f = field_named(attribute, onnx_fields[kind], "");
    }
    for (size_t count = kind >= 5 ? 1 + below(4) : 1; count > 0; count--) {
        void *value = add_element(e, attribute, f);
        if (f->type == PROTOBUF_C_TYPE_STRING)
            *(const char **)value = any_choice(e);
        else
            change_value(e, f, value);
    }
    /* It goes first, since the first of a name is the one that counts. */
    ProtobufCMessage **first = element(node, list, 0);
    *added = *first;
    *first = attribute;
}

static void change_node(editor *e, ProtobufCMessage *node) {
    char **type = member(node, field_named(node, "op_type", "op")->offset);
    const hc_op *composite = hc_graph_composite_find(hc_proto_text(*type));
    const hc_op *op = composite ? composite : hc_kernel_op_find(hc_proto_text(*type));
    if (op && op->attributes && !one_in(3)) {
        add_attribute(e, node, op);
        return;
    }
    bool is_composite = one_in(2);
    field *flag = field_named(node, "composite", "");
    *type = (char *)any_operator(is_composite)->name;
    if (flag) *(protobuf_c_boolean *)add_element(e, node, flag) = is_composite;
    if (!one_in(4))
        *(size_t *)member(node, field_named(node, "attribute", "attributes")->quantifier_offset) =
            0;
}

/* Repeats or cuts a tensor's data to suit its type and shape. */
static void refill(editor *e, Hc__Onnx__TensorProto *t) {
    static const size_t sizes[] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
    double size = (size_t)t->data_type < HC_COUNT(sizes) ? (double)sizes[t->data_type] : 0;
    for (size_t d = 0; d < t->n_dims; d++) size *= (double)t->dims[d];
    if (!(size >= 0 && size <= LARGEST_REFILL) || !t->has_raw_data) return;
    ProtobufCBinaryData old = t->raw_data;
    t->raw_data = (ProtobufCBinaryData){(size_t)size, fresh(e, (size_t)size, 1)};
    for (size_t i = 0; old.len && i < t->raw_data.len; i++)
        t->raw_data.data[i] = old.data[i % old.len];
}

static void change_message(editor *e, ProtobufCMessage *m) {
    bool is_node = m->descriptor == &hc__onnx__node_proto__descriptor ||
                   m->descriptor == &hc__om__node__descriptor;
    if (is_node && one_in(2))
        change_node(e, m);
    else
        change_field(e, m);
    if (m->descriptor == &hc__onnx__tensor_proto__descriptor) refill(e, (Hc__Onnx__TensorProto *)m);
}

/* Nodes get more than their share, since most messages only describe shapes. */
static ProtobufCMessage *choose_message(const editor *e) {
    ProtobufCMessage *node = any_message(e, &hc__onnx__node_proto__descriptor);
    if (!node) node = any_message(e, &hc__om__node__descriptor);
    return node && one_in(4) ? node : e->messages.items[below(e->messages.count)];
}

void mutate_message(fuzz_draft *draft, const ProtobufCMessageDescriptor *type) {
    editor e = {0};
    ProtobufCMessage *root;
    if (one_in(16) || hc_proto_unpack(type, draft->data, draft->size, &e.arena, &root) != HC_OK) {
        mutate_bytes(draft);
    } else {
        gather(&e, root);
        do change_message(&e, choose_message(&e));
        while (one_in(3));
        if (protobuf_c_message_get_packed_size(root) <= draft->room)
            draft->size = protobuf_c_message_pack(root, draft->data);
    }
    hc_free(e.messages.items);
    hc_arena_free(&e.arena);
}
