/* The objects behind version 1's descriptions and configs, and reading them as arguments. Calls
 * copy what they need, so a program may change or destroy one as soon as the call returns. */
#pragma once

#include "api/call.h"
#include "media/images.h"
#include "media/vpc.h"

typedef struct hc_picture_batch {
    hc_object object;
    uint32_t count;
    void *handles[];
} hc_picture_batch;

typedef struct hc_stream_desc {
    hc_object object;
    void *address;
    uint32_t size, result_code;
    acldvppStreamFormat format;
    uint64_t timestamp;
    uint8_t is_end;
} hc_stream_desc;

typedef struct hc_roi_config {
    hc_object object;
    uint32_t left, right, top, bottom;
} hc_roi_config;

typedef struct hc_resize_config {
    hc_object object;
    uint32_t interpolation;
} hc_resize_config;

typedef struct hc_border_config {
    hc_object object;
    hc_border border;
    hc_margins margins;
} hc_border_config;

typedef struct hc_jpeg_config {
    hc_object object;
    uint32_t quality;
} hc_jpeg_config;

/* Unlike hc_arg, these leave nothing pinned, so a call may read any number of them. After a failure
 * they give zeros. */
void hc_arg_copy(hc_call *call, hc_handle_kind kind, const void *handle, void *copy, size_t size);
hc_picture hc_arg_picture(hc_call *call, const acldvppPicDesc *handle);
/* Checks that the channel has been created, and does this kind of work. */
void hc_arg_image_channel(hc_call *call, const acldvppChannelDesc *handle, acldvppChannelMode work);

#define HC_ARG_COPY(call, kind, handle, copy)                                                      \
    hc_arg_copy(call, HC_HANDLE_##kind, handle, copy, sizeof *(copy))

/* ---- For defining the entry points, of which there are dozens alike ---- */

// NOLINTBEGIN(bugprone-macro-parentheses): most arguments are types and members

/* `family` is a public type, the kind of its handles, and the type of their objects. */
#define HC_WITH_FAMILY(macro, ...) macro(__VA_ARGS__)

#define HC_DESTROYER(name, family) HC_WITH_FAMILY(HC_DESTROYER_, name, family)
#define HC_DESTROYER_(name, Public, kind, type)                                                    \
    aclError name(Public *handle) {                                                                \
        hc_call call = hc_call_begin(__func__);                                                    \
        return hc_finish_destroy(&call, HC_HANDLE_##kind, handle);                                 \
    }

/* The object is `self` in the optional statements, which give it its defaults. */
#define HC_CREATOR(name, family, ...) HC_WITH_FAMILY(HC_CREATOR_, name, family, __VA_ARGS__)
#define HC_CREATOR_(name, Public, kind, type, ...)                                                 \
    Public *name(void) {                                                                           \
        hc_call call = hc_call_begin(__func__);                                                    \
        type *self = hc_object_create(sizeof *self, hc_free);                                      \
        if (self) {                                                                                \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return hc_finish_create(&call, HC_HANDLE_##kind, self);                                    \
    }

#define HC_SETTER(name, family, Value, member)                                                     \
    HC_WITH_FAMILY(HC_SETTER_, name, family, Value, member, true, "")
/* It refuses a `value` that is not valid, and says what it must be. */
#define HC_CHECKED_SETTER(name, family, ...) HC_WITH_FAMILY(HC_SETTER_, name, family, __VA_ARGS__)
#define HC_SETTER_(name, Public, kind, type, Value, member, is_valid, expected)                    \
    aclError name(Public *handle, Value value) {                                                   \
        hc_call call = hc_call_begin(__func__);                                                    \
        type *self = hc_arg(&call, HC_HANDLE_##kind, handle);                                      \
        HC_EXPECT(&call, is_valid, "the value is %lld, and must be %s",                            \
                  (long long)(intptr_t)value, expected);                                           \
        return HC_FINISH_SETTING(&call, self->member, value);                                      \
    }

#define HC_GETTER(name, family, Value, member)                                                     \
    HC_WITH_FAMILY(HC_GETTER_, name, family, Value, member)
#define HC_GETTER_(name, Public, kind, type, Value, member)                                        \
    Value name(const Public *handle) {                                                             \
        hc_call call = hc_call_begin(__func__);                                                    \
        const type *self = hc_arg(&call, HC_HANDLE_##kind, handle);                                \
        Value value = self ? self->member : 0;                                                     \
        hc_call_end(&call);                                                                        \
        return value;                                                                              \
    }

// NOLINTEND(bugprone-macro-parentheses)
