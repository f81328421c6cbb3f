/* Unpacking protobuf messages. protobuf-c has no depth limit, so our schemas have no recursion:
 * a nested graph is declared as bytes, and unpacked separately by whoever needs it. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"

/* The message lives in the arena. Damage gives HC_CANNOT_PARSE, and too many parts
 * HC_INVALID. */
hc_status hc_proto_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                          hc_arena *arena, void *message);

/* protobuf-c gives NULL for a string that is not set. */
static inline const char *hc_proto_text(const char *text) {
    return text ? text : "";
}
