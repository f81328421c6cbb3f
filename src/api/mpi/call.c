#include "api/mpi/call.h"

atomic_int hc_mpi_users;

hc_mpi_call hc_mpi_begin(const char *name, hi_mod_id module) {
    return (hc_mpi_call){.call = hc_call_begin(name), .module = module};
}

static hc_channel_kind kind_of(hi_mod_id module) {
    switch (module) {
    case HI_ID_VDEC: return HC_DECODER_CHANNEL;
    case HI_ID_VENC: return HC_ENCODER_CHANNEL;
    case HI_ID_PNGD: return HC_PNG_CHANNEL;
    default: return HC_VPC_CHANNEL;
    }
}

static void check_number(hc_mpi_call *c, hi_s32 number) {
    c->has_bad_number = hc_call_ok(&c->call) && (number < 0 || number >= HC_CHANNEL_NUMBERS);
    HC_EXPECT(&c->call, !c->has_bad_number, "the channel is %d, and must be 0 to %d", number,
              HC_CHANNEL_NUMBERS - 1);
}

hc_mpi_call hc_mpi_begin_on(const char *name, hi_mod_id module, hi_s32 number) {
    hc_mpi_call c = hc_mpi_begin(name, module);
    check_number(&c, number);

    const hc_context *context = hc_call_ok(&c.call) ? c.call.thread->context : NULL;
    HC_STEP(&c.call, hc_media_channel_find(HC_DVPP_V2, kind_of(module), number,
                                           context ? context->device : -1, &c.channel));
    return c;
}

static hi_err_code cause_of(hc_status status) {
    switch (status) {
    case HC_NULL_ARGUMENT: return HI_ERR_NULL_PTR;
    case HC_BAD_ARGUMENT: return HI_ERR_BAD_ADDR;
    case HC_ALREADY_INITIALIZED: return HI_ERR_EXIST;
    case HC_BAD_HANDLE:
    case HC_DESTROYED: return HI_ERR_UNEXIST;
    case HC_UNSUPPORTED: return HI_ERR_NOT_SUPPORT;
    case HC_NO_PERMISSION: return HI_ERR_NOT_PERM;
    case HC_NO_MEMORY:
    case HC_DEVICE_FULL: return HI_ERR_NO_MEM;
    case HC_WAIT_TIMEOUT: return HI_ERR_BUF_EMPTY;
    case HC_TRY_AGAIN: return HI_ERR_BUF_FULL;
    case HC_NOT_INITIALIZED:
    case HC_NO_CONTEXT: return HI_ERR_SYS_NOT_READY;
    case HC_INTERRUPTED:
    case HC_STREAM_TIMEOUT: return HI_ERR_TIMEOUT;
    default:
        return hc_public_code(HC_LIBRARY_ACL, status) == ACL_ERROR_INVALID_PARAM
                   ? HI_ERR_ILLEGAL_PARAM
                   : HI_ERR_SYS_ERROR;
    }
}

hi_s32 hc_mpi_end(hc_mpi_call *c) {
    hc_release(c->channel);
    if (hc_call_end(&c->call) == ACL_SUCCESS) return HI_SUCCESS;
    return HI_DEFINE_ERR(c->module,
                         c->has_bad_number ? HI_ERR_INVALID_CHN_ID : cause_of(c->call.status));
}

void hc_mpi_open_channel(hc_mpi_call *c, hc_channel_settings settings, bool chooses_number,
                         size_t size) {
    HC_VERIFY(&c->call, hc_mpi_users > 0, HC_NOT_INITIALIZED,
              "hi_mpi_sys_init has not been called");
    if (!chooses_number) check_number(c, settings.number);
    hc_context *context = hc_arg_context(&c->call);

    settings.kind = kind_of(c->module);
    settings.version = HC_DVPP_V2;
    HC_STEP(&c->call, hc_media_channel_open(context, &settings, size, &c->channel));
}

hi_s32 hc_mpi_destroy_channel(const char *name, hi_mod_id module, hi_s32 number) {
    hc_mpi_call c = hc_mpi_begin_on(name, module, number);
    if (c.channel) hc_media_channel_close(c.channel);
    return hc_mpi_end(&c);
}

hc_status hc_mpi_codec(hi_payload_type type, hc_codec *codec) {
    switch (type) {
    case HI_PT_H264: *codec = HC_H264; return HC_OK;
    case HI_PT_H265: *codec = HC_H265; return HC_OK;
    case HI_PT_JPEG: *codec = HC_JPEG; return HC_OK;
    default:
        return hc_fail(HC_INVALID,
                       "the type is %d, and must be HI_PT_H264, HI_PT_H265 or HI_PT_JPEG", type);
    }
}

hc_picture hc_mpi_picture(const hi_pic_info *info) {
    return (hc_picture){.format = (acldvppPixelFormat)info->picture_format,
                        .width = info->picture_width,
                        .height = info->picture_height,
                        .width_stride = info->picture_width_stride,
                        .height_stride = info->picture_height_stride,
                        .address = info->picture_address,
                        .size = info->picture_buffer_size};
}
