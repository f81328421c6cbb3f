#include "graph/proto.h"

#include <string.h>

#include "base/limits.h"

/* What protobuf-c allocates for a field, besides any message or bytes that it holds. */
enum { FIELD_COST = 64 };
enum { VARINT, EIGHT_BYTES, DELIMITED, FOUR_BYTES = 5 };

static uint64_t read_varint(const uint8_t **next, const uint8_t *end) {
    uint64_t value = 0;
    for (int shift = 0; *next < end && shift < 64; shift += 7) {
        value |= (uint64_t)(**next & 0x7F) << shift;
        if (*(*next)++ < 0x80) break;
    }
    return value;
}

/* An empty message is two bytes in a file, and can be a hundred times that in memory. Damage is
 * left for protobuf-c to find. */
static size_t structure_size(const ProtobufCMessageDescriptor *type, const uint8_t *next,
                             const uint8_t *end) {
    size_t size = type->sizeof_message;
    for (; next < end && size <= HC_MAX_PARSED; size += FIELD_COST) {
        uint64_t key = read_varint(&next, end), number = key >> 3, wire_type = key & 7;
        if (wire_type == VARINT) {
            read_varint(&next, end);
            continue;
        }

        uint64_t length = UINT64_MAX;
        if (wire_type == DELIMITED) length = read_varint(&next, end);
        if (wire_type == FOUR_BYTES) length = 4;
        if (wire_type == EIGHT_BYTES) length = 8;
        if (number == 0 || length > (size_t)(end - next)) break;

        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)number);
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
            size += structure_size(field->descriptor, next, next + length);
        next += length;
    }
    return size;
}

typedef struct source {
    hc_arena *arena;
    bool exhausted;
} source;

static void *allocate(void *context, size_t size) {
    source *s = context;
    void *memory = hc_arena_alloc(s->arena, 1, size);
    s->exhausted |= !memory;
    return memory;
}

static void leave_to_arena(void *context, void *memory) {
    (void)context;
    (void)memory;
}

hc_status hc_proto_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                          hc_arena *arena, void *message) {
    HC_REQUIRE(!size || structure_size(type, data, (const uint8_t *)data + size) <= HC_MAX_PARSED,
               HC_INVALID, "it has so many parts that they would take more than %d MiB",
               HC_MAX_PARSED >> 20);

    source s = {.arena = arena};
    ProtobufCAllocator allocator = {
        .alloc = allocate, .free = leave_to_arena, .allocator_data = &s};
    void *unpacked = protobuf_c_message_unpack(type, &allocator, size, data);
    if (s.exhausted) return HC_NO_MEMORY;
    HC_REQUIRE(unpacked, HC_CANNOT_PARSE, "its contents cannot be parsed");
    memcpy(message, &unpacked, sizeof unpacked);
    return HC_OK;
}
