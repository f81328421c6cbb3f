"""DVPP: pictures and video."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, Callable

from hostcann._native import Library, array

from . import _callbacks

_bind = Library("libacl_dvpp.so").bind

dvpp_malloc = _bind("acldvppMalloc")
dvpp_free = _bind("acldvppFree")
dvpp_create_pic_desc = _bind("acldvppCreatePicDesc")
dvpp_destroy_pic_desc = _bind("acldvppDestroyPicDesc")
dvpp_set_pic_desc_data = _bind("acldvppSetPicDescData")
dvpp_set_pic_desc_size = _bind("acldvppSetPicDescSize")
dvpp_set_pic_desc_format = _bind("acldvppSetPicDescFormat")
dvpp_set_pic_desc_width = _bind("acldvppSetPicDescWidth")
dvpp_set_pic_desc_height = _bind("acldvppSetPicDescHeight")
dvpp_set_pic_desc_width_stride = _bind("acldvppSetPicDescWidthStride")
dvpp_set_pic_desc_height_stride = _bind("acldvppSetPicDescHeightStride")
dvpp_set_pic_desc_ret_code = _bind("acldvppSetPicDescRetCode")
dvpp_get_pic_desc_data = _bind("acldvppGetPicDescData")
dvpp_get_pic_desc_size = _bind("acldvppGetPicDescSize")
dvpp_get_pic_desc_format = _bind("acldvppGetPicDescFormat")
dvpp_get_pic_desc_width = _bind("acldvppGetPicDescWidth")
dvpp_get_pic_desc_height = _bind("acldvppGetPicDescHeight")
dvpp_get_pic_desc_width_stride = _bind("acldvppGetPicDescWidthStride")
dvpp_get_pic_desc_height_stride = _bind("acldvppGetPicDescHeightStride")
dvpp_get_pic_desc_ret_code = _bind("acldvppGetPicDescRetCode")
dvpp_create_batch_pic_desc = _bind("acldvppCreateBatchPicDesc")
dvpp_destroy_batch_pic_desc = _bind("acldvppDestroyBatchPicDesc")
dvpp_get_pic_desc = _bind("acldvppGetPicDesc")
dvpp_create_stream_desc = _bind("acldvppCreateStreamDesc")
dvpp_destroy_stream_desc = _bind("acldvppDestroyStreamDesc")
dvpp_set_stream_desc_data = _bind("acldvppSetStreamDescData")
dvpp_set_stream_desc_size = _bind("acldvppSetStreamDescSize")
dvpp_set_stream_desc_format = _bind("acldvppSetStreamDescFormat")
dvpp_set_stream_desc_timestamp = _bind("acldvppSetStreamDescTimestamp")
dvpp_set_stream_desc_ret_code = _bind("acldvppSetStreamDescRetCode")
dvpp_set_stream_desc_eos = _bind("acldvppSetStreamDescEos")
dvpp_get_stream_desc_data = _bind("acldvppGetStreamDescData")
dvpp_get_stream_desc_size = _bind("acldvppGetStreamDescSize")
dvpp_get_stream_desc_format = _bind("acldvppGetStreamDescFormat")
dvpp_get_stream_desc_timestamp = _bind("acldvppGetStreamDescTimestamp")
dvpp_get_stream_desc_ret_code = _bind("acldvppGetStreamDescRetCode")
dvpp_get_stream_desc_eos = _bind("acldvppGetStreamDescEos")
dvpp_create_roi_config = _bind("acldvppCreateRoiConfig")
dvpp_destroy_roi_config = _bind("acldvppDestroyRoiConfig")
dvpp_set_roi_config = _bind("acldvppSetRoiConfig")
dvpp_set_roi_config_left = _bind("acldvppSetRoiConfigLeft")
dvpp_set_roi_config_right = _bind("acldvppSetRoiConfigRight")
dvpp_set_roi_config_top = _bind("acldvppSetRoiConfigTop")
dvpp_set_roi_config_bottom = _bind("acldvppSetRoiConfigBottom")
dvpp_create_resize_config = _bind("acldvppCreateResizeConfig")
dvpp_destroy_resize_config = _bind("acldvppDestroyResizeConfig")
dvpp_set_resize_config_interpolation = _bind("acldvppSetResizeConfigInterpolation")
dvpp_get_resize_config_interpolation = _bind("acldvppGetResizeConfigInterpolation")
dvpp_create_border_config = _bind("acldvppCreateBorderConfig")
dvpp_destroy_border_config = _bind("acldvppDestroyBorderConfig")
dvpp_set_border_config_border_type = _bind("acldvppSetBorderConfigBorderType")
dvpp_set_border_config_value = _bind("acldvppSetBorderConfigValue")
dvpp_set_border_config_left = _bind("acldvppSetBorderConfigLeft")
dvpp_set_border_config_right = _bind("acldvppSetBorderConfigRight")
dvpp_set_border_config_top = _bind("acldvppSetBorderConfigTop")
dvpp_set_border_config_bottom = _bind("acldvppSetBorderConfigBottom")
dvpp_create_jpege_config = _bind("acldvppCreateJpegeConfig")
dvpp_destroy_jpege_config = _bind("acldvppDestroyJpegeConfig")
dvpp_set_jpege_config_level = _bind("acldvppSetJpegeConfigLevel")
dvpp_get_jpege_config_level = _bind("acldvppGetJpegeConfigLevel")
dvpp_create_channel_desc = _bind("acldvppCreateChannelDesc")
dvpp_destroy_channel_desc = _bind("acldvppDestroyChannelDesc")
dvpp_set_channel_desc_mode = _bind("acldvppSetChannelDescMode")
dvpp_create_channel = _bind("acldvppCreateChannel")
dvpp_destroy_channel = _bind("acldvppDestroyChannel")
dvpp_jpeg_get_image_info = _bind("acldvppJpegGetImageInfo")
dvpp_jpeg_get_image_info_v2 = _bind("acldvppJpegGetImageInfoV2")
dvpp_jpeg_predict_dec_size = _bind("acldvppJpegPredictDecSize")
dvpp_jpeg_decode_async = _bind("acldvppJpegDecodeAsync")
dvpp_jpeg_predict_enc_size = _bind("acldvppJpegPredictEncSize")
dvpp_png_get_image_info = _bind("acldvppPngGetImageInfo")
dvpp_png_predict_dec_size = _bind("acldvppPngPredictDecSize")
dvpp_png_decode_async = _bind("acldvppPngDecodeAsync")
dvpp_vpc_resize_async = _bind("acldvppVpcResizeAsync")
dvpp_vpc_convert_color_async = _bind("acldvppVpcConvertColorAsync")
dvpp_vpc_crop_async = _bind("acldvppVpcCropAsync")
dvpp_vpc_crop_resize_async = _bind("acldvppVpcCropResizeAsync")
dvpp_vpc_crop_and_paste_async = _bind("acldvppVpcCropAndPasteAsync")
dvpp_vpc_crop_resize_paste_async = _bind("acldvppVpcCropResizePasteAsync")
dvpp_vpc_make_border_async = _bind("acldvppVpcMakeBorderAsync")

vdec_create_channel_desc = _bind("aclvdecCreateChannelDesc")
vdec_set_channel_desc_channel_id = _bind("aclvdecSetChannelDescChannelId")
vdec_set_channel_desc_thread_id = _bind("aclvdecSetChannelDescThreadId")
vdec_set_channel_desc_entype = _bind("aclvdecSetChannelDescEnType")
vdec_set_channel_desc_out_pic_format = _bind("aclvdecSetChannelDescOutPicFormat")
vdec_set_channel_desc_out_mode = _bind("aclvdecSetChannelDescOutMode")
vdec_get_channel_desc_channel_id = _bind("aclvdecGetChannelDescChannelId")
vdec_get_channel_desc_thread_id = _bind("aclvdecGetChannelDescThreadId")
vdec_get_channel_desc_entype = _bind("aclvdecGetChannelDescEnType")
vdec_get_channel_desc_out_pic_format = _bind("aclvdecGetChannelDescOutPicFormat")
vdec_get_channel_desc_out_mode = _bind("aclvdecGetChannelDescOutMode")
vdec_create_frame_config = _bind("aclvdecCreateFrameConfig")
vdec_destroy_frame_config = _bind("aclvdecDestroyFrameConfig")
vdec_create_channel = _bind("aclvdecCreateChannel")
vdec_destroy_channel = _bind("aclvdecDestroyChannel")

venc_create_channel_desc = _bind("aclvencCreateChannelDesc")
venc_set_channel_desc_thread_id = _bind("aclvencSetChannelDescThreadId")
venc_set_channel_desc_entype = _bind("aclvencSetChannelDescEnType")
venc_set_channel_desc_pic_format = _bind("aclvencSetChannelDescPicFormat")
venc_set_channel_desc_pic_width = _bind("aclvencSetChannelDescPicWidth")
venc_set_channel_desc_pic_height = _bind("aclvencSetChannelDescPicHeight")
venc_set_channel_desc_key_frame_interval = _bind("aclvencSetChannelDescKeyFrameInterval")
venc_set_channel_desc_rc_mode = _bind("aclvencSetChannelDescRcMode")
venc_set_channel_desc_src_rate = _bind("aclvencSetChannelDescSrcRate")
venc_set_channel_desc_max_bit_rate = _bind("aclvencSetChannelDescMaxBitRate")
venc_create_frame_config = _bind("aclvencCreateFrameConfig")
venc_destroy_frame_config = _bind("aclvencDestroyFrameConfig")
venc_set_frame_config_eos = _bind("aclvencSetFrameConfigEos")
venc_set_frame_config_force_i_frame = _bind("aclvencSetFrameConfigForceIFrame")
venc_get_frame_config_eos = _bind("aclvencGetFrameConfigEos")
venc_get_frame_config_force_i_frame = _bind("aclvencGetFrameConfigForceIFrame")
venc_create_channel = _bind("aclvencCreateChannel")
venc_destroy_channel = _bind("aclvencDestroyChannel")

# `size` is the address of a uint32, which must last until the stream has been synchronised.
dvpp_jpeg_encode_async = _bind("acldvppJpegEncodeAsync", has_outputs=False)


def _bind_batch(name: str, list_count: int) -> Callable[..., tuple[int, int]]:
    """After the output batch come `list_count` lists of areas or borders, and then handles."""
    function = _bind(name, has_outputs=False)

    def submit(
        channel: int, inputs: int, area_counts: Sequence[int], outputs: int, *rest: Any
    ) -> tuple[int, int]:
        lists, handles = rest[:list_count], rest[list_count:]
        if any(len(areas) < sum(area_counts) for areas in lists):
            raise ValueError(
                f"a list is shorter than the {sum(area_counts)} areas that are counted"
            )

        counts = (array(ctypes.c_uint32, area_counts), len(area_counts))
        arrays = (array(ctypes.c_void_p, areas) for areas in lists)
        return outputs, int(function(channel, inputs, *counts, outputs, *arrays, *handles))

    return submit


dvpp_vpc_batch_crop_async = _bind_batch("acldvppVpcBatchCropAsync", 1)
dvpp_vpc_batch_crop_resize_async = _bind_batch("acldvppVpcBatchCropResizeAsync", 1)
dvpp_vpc_batch_crop_and_paste_async = _bind_batch("acldvppVpcBatchCropAndPasteAsync", 2)
dvpp_vpc_batch_crop_resize_paste_async = _bind_batch("acldvppVpcBatchCropResizePasteAsync", 2)
dvpp_vpc_batch_crop_resize_make_border_async = _bind_batch(
    "acldvppVpcBatchCropResizeMakeBorderAsync", 2
)

# ---- Video's callbacks, whose user data is any Python object ----

_frames = _callbacks.Frames()
_set_decoder_callback = _bind("aclvdecSetChannelDescCallback")
_set_encoder_callback = _bind("aclvencSetChannelDescCallback")
_destroy_decoder_desc = _bind("aclvdecDestroyChannelDesc")
_destroy_encoder_desc = _bind("aclvencDestroyChannelDesc")
_send_packet = _bind("aclvdecSendFrame")
_send_skipped_packet = _bind("aclvdecSendSkippedFrame")
_send_picture = _bind("aclvencSendFrame")


def vdec_set_channel_desc_callback(desc: int, function: _callbacks.FrameCallback) -> int:
    return int(_set_decoder_callback(desc, _frames.attach(desc, function)))


def venc_set_channel_desc_callback(desc: int, function: _callbacks.FrameCallback) -> int:
    return int(_set_encoder_callback(desc, _frames.attach(desc, function)))


def vdec_destroy_channel_desc(desc: int) -> int:
    ret = _destroy_decoder_desc(desc)
    _frames.detach(desc)
    return int(ret)


def venc_destroy_channel_desc(desc: int) -> int:
    ret = _destroy_encoder_desc(desc)
    _frames.detach(desc)
    return int(ret)


def vdec_send_frame(desc: int, packet: int, picture: int, config: int, user_data: Any) -> int:
    return _frames.send(
        desc, user_data, lambda key: _send_packet(desc, packet, picture, config, key)
    )


def vdec_send_skipped_frame(desc: int, packet: int, config: int, user_data: Any) -> int:
    return _frames.send(
        desc, user_data, lambda key: _send_skipped_packet(desc, packet, config, key)
    )


def venc_send_frame(desc: int, picture: int, reserve: int, config: int, user_data: Any) -> int:
    return _frames.send(
        desc, user_data, lambda key: _send_picture(desc, picture, reserve, config, key)
    )
