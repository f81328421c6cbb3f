#include "graph/proto.h"

#include <string.h>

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
    source s = {arena, false};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &s};
    void *unpacked = protobuf_c_message_unpack(type, &allocator, size, data);
    if (s.exhausted) return HC_NO_MEMORY;
    HC_REQUIRE(unpacked, ACL_ERROR_PARSE_FILE, "its contents cannot be parsed");
    memcpy(message, &unpacked, sizeof unpacked);
    return HC_OK;
}
