"""The hi_mpi calls. Version 1's tests cover the arithmetic that the two share."""

import ctypes as C
import io

import cv2
import numpy as np
import pytest
from PIL import Image

import acl
from hostcann._native import Library, enumerator, struct
from support.harness import download, ok
from support.media import (
    GREY,
    GUARD,
    H264_HIGH,
    NV12,
    NV24,
    RGB,
    RGBA,
    Picture,
    assert_close,
    ffmpeg_frames,
    on_device,
    on_host,
    packets_of,
    planes_of,
    saved,
    scene,
)

LIBRARY = Library("libacl_dvpp_mpi.so")
RANDOM = np.random.default_rng(0)
UNKNOWN = 10000


def call(name, *arguments):
    """Structs and arrays are passed by address, unless they are in a tuple."""

    def passed(value):
        if isinstance(value, tuple):
            return value[0]
        return C.byref(value) if isinstance(value, (C.Structure, C.Array, C.c_int)) else value

    return LIBRARY.bind(f"hi_mpi_{name}", has_outputs=False)(*map(passed, arguments))


def fails(code, name, words=""):
    assert code & 0xFFFFFFFF == enumerator(f"HI_ERR_{name}") & 0xFFFFFFFF
    assert words in acl.get_recent_err_msg()


def make(name, **fields):
    if "addr" in fields:
        fields["addr"] = C.cast(fields["addr"], C.POINTER(C.c_uint8))
    return struct(f"hi_{name}")(**fields)


def info(picture):
    numbers = (
        picture.size,
        picture.width,
        picture.height,
        picture.stride,
        picture.rows,
        picture.form,
    )
    return struct("hi_pic_info")(picture.address, *numbers)


@pytest.fixture(autouse=True)
def system(device):
    ok(call("sys_init"))
    yield
    ok(call("sys_exit"))


@pytest.fixture
def vpc():
    number = C.c_int()
    ok(call("vpc_sys_create_chn", number, make("vpc_chn_attr")))

    def run(name, *arguments):
        task = C.c_int()
        code = call(f"vpc_{name}", number.value, *arguments, task, -1)
        return code or call("vpc_get_process_result", number.value, task.value, -1)

    yield run
    ok(call("vpc_destroy_chn", number.value))


def test_channels_have_their_own_codes(vpc):
    fails(call("vpc_create_chn", 0, make("vpc_chn_attr")), "VPC_EXIST")
    fails(call("vpc_create_chn", -2, make("vpc_chn_attr")), "VPC_INVALID_CHN_ID")
    fails(call("vdec_destroy_chn", 0), "VDEC_UNEXIST")
    fails(call("vpc_get_process_result", 0, 5, 0), "VPC_ILLEGAL_PARAM")
    fails(vpc("convert_color", None, None), "VPC_NULL_PTR")
    source, target = Picture(NV12, 64, 64), Picture(RGB, 64, 60)
    fails(vpc("convert_color", info(source), info(target)), "VPC_ILLEGAL_PARAM", "must be 64x64")


def test_resizing_by_factors(vpc):
    source, target = Picture(RGB, 100, 60).randomise(RANDOM), Picture(RGB, 50, 90)
    bare = make(
        "pic_info",
        picture_address=target.address,
        picture_buffer_size=target.size,
        picture_format=RGB,
    )
    ok(vpc("resize", info(source), bare, 0.5, 1.5, 0))
    assert_close(target.read(), [cv2.resize(plane, (50, 90)) for plane in source.planes], 1)


def test_the_narrow_matrix_is_opencvs(vpc):
    source, target = Picture(NV12, 64, 32), Picture(RGB, 64, 32)
    source.fill([RANDOM.integers(16, 236, plane.shape) for plane in source.planes])
    ok(call("sys_set_chn_csc_matrix", enumerator("HI_ID_VPC"), 0, 1, None))
    ok(vpc("convert_color", info(source), info(target)))
    expected = cv2.cvtColor(source.host[: source.size].reshape(48, 64), cv2.COLOR_YUV2RGB_NV12)
    assert_close(target.read(), expected.transpose(2, 0, 1), 1)


def test_each_kind_of_region(vpc):
    source = Picture(GREY, 100, 60).randomise(RANDOM)
    crop = source.planes[0][3:24, 5:36]
    small = cv2.resize(crop, (20, 10))
    placed = {"resize_info": (20, 10, 0), "dest_top_offset": 7, "dest_left_offset": 9}
    margins = [(7, 4), (9, 2)]
    for name, kind, fields, expected in [
        ("crop", "crop_region_info", {}, crop),
        ("crop_resize", "crop_resize_region", {"resize_info": (31, 21, 1)}, crop),
        (
            "crop_resize_paste",
            "crop_resize_paste_region",
            placed,
            np.pad(small, margins, constant_values=GUARD),
        ),
        (
            "crop_resize_make_border",
            "crop_resize_border_region",
            {**placed, "border_type": 1},
            np.pad(small, margins, "edge"),
        ),
    ]:
        targets = Picture(GREY, 31, 21), Picture(GREY, 31, 21)
        items = [
            make(f"vpc_{kind}", dest_pic_info=info(t), crop_region=(3, 5, 31, 21), **fields)
            for t in targets
        ]
        ok(vpc(name, info(source), (type(items[0]) * 2)(*items), 2))
        for target in targets:
            assert_close(target.read(), [expected], 1)


def test_levels_and_pyramids(vpc):
    source, mapped = Picture(RGB, 70, 41).randomise(RANDOM), Picture(RGB, 70, 41)
    counts, table = np.zeros((3, 256), np.uint32), RANDOM.integers(0, 256, (3, 256), np.uint8)
    ok(vpc("calc_hist", info(source), counts.ctypes.data))
    assert_close(counts, [np.bincount(plane.ravel(), minlength=256) for plane in source.planes], 0)
    ok(vpc("equalize_hist", info(source), info(mapped), table.ctypes.data))
    assert_close(mapped.read(), [row[plane] for row, plane in zip(table, source.planes)], 0)

    grey, levels = (
        Picture(GREY, 70, 41).randomise(RANDOM),
        [Picture(GREY, 35, 21), Picture(GREY, 18, 11)],
    )
    weights = np.int8(np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]))
    outputs, edges = (
        (struct("hi_pic_info") * 2)(*map(info, levels)),
        make("vpc_make_border_info", border_type=3),
    )
    ok(vpc("pyrdown", info(grey), outputs, 2, weights.ctypes.data, 256, (edges,)))
    assert_close(levels[1].read(), [cv2.pyrDown(cv2.pyrDown(grey.planes[0]))], 0)


@pytest.fixture
def decoder():
    def start(kind):
        ok(
            call(
                "vdec_create_chn",
                3,
                make("vdec_chn_attr", type=enumerator(f"HI_PT_{kind}"), mode=1),
            )
        )
        fails(send(b"x", Picture(NV12, 2, 2)), "VDEC_NOT_PERM")
        ok(call("vdec_start_recv_stream", 3))

    yield start
    ok(call("vdec_destroy_chn", 3))


def send(data, picture, form=None, timeout=-1):
    address, size = on_device(data)
    numbers = picture.width, picture.height, picture.stride, picture.rows, form or picture.form
    output = struct("hi_vdec_pic_info")(*numbers, picture.address, picture.size)
    return call(
        "vdec_send_stream",
        3,
        make("vdec_stream", addr=address, len=size, need_display=1),
        output,
        timeout,
    )


def next_frame():
    frame = make("video_frame_info")
    ok(call("vdec_get_frame", 3, frame, None, make("vdec_stream"), -1))
    ok(call("vdec_release_frame", 3, frame))
    return frame.v_frame


def test_video_comes_out_in_display_order(decoder):
    decoder("H264")
    packets = packets_of(H264_HIGH)
    pictures = [Picture(NV12, 96, 64) for _ in packets]
    for data, picture in zip(packets, pictures):
        ok(send(data, picture))
    ok(call("vdec_send_stream", 3, make("vdec_stream", end_of_stream=1), None, -1))

    for picture, expected in zip(pictures, ffmpeg_frames(H264_HIGH, packets), strict=True):
        frame = next_frame()
        assert (frame.virt_addr[0], frame.frame_flag) == (picture.address, 0)
        assert_close(picture.read(), planes_of(expected), 0)
    fails(call("vdec_get_frame", 3, make("video_frame_info"), None, None, 0), "VDEC_BUF_EMPTY")


def test_a_jpeg_fails_alone_and_a_full_channel_says_so(decoder):
    decoder("JPEG")
    data, described = saved(scene(75, 51), "JPEG", subsampling=0), make("img_info")
    address, size = on_host(data)
    ok(call("dvpp_get_image_info", 26, make("vdec_stream", addr=address, len=size), described))
    assert (described.width_stride, described.img_buf_size) == (128, 128 * 64 * 3)

    picture = Picture(NV24, 75, 51)
    ok(send(data[:999], picture))
    for _ in range(63):
        ok(send(data, picture, UNKNOWN))
    fails(send(data, picture, timeout=0), "VDEC_BUF_FULL")
    assert next_frame().frame_flag == 1 and "truncated" in acl.get_recent_err_msg()
    assert next_frame().pixel_format == NV24

    status = make("vdec_chn_status")
    ok(call("vdec_stop_recv_stream", 3))
    ok(call("vdec_reset_chn", 3))
    ok(call("vdec_query_status", 3, status))
    assert (status.left_stream_bytes, status.left_decoded_frames) == (0, 0)
    image = Image.open(io.BytesIO(data))
    image.draft("YCbCr", None)
    assert_close(picture.read(), np.asarray(image).transpose(2, 0, 1), 0)


def test_a_png_comes_back_with_its_buffers():
    pixels, picture = RANDOM.integers(0, 256, (40, 50, 4), np.uint8), Picture(RGBA, 50, 40, (1, 1))
    address, size = on_device(saved(pixels, "PNG"))
    result, sent = make("pic_info"), make("img_stream")
    ok(call("pngd_create_chn", 0, make("pngd_chn_attr")))
    for length in size // 2, size:
        ok(
            call(
                "pngd_send_stream",
                0,
                make("img_stream", addr=address, len=length),
                info(picture),
                -1,
            )
        )

    fails(call("pngd_get_image_data", 0, result, sent, -1), "PNGD_ILLEGAL_PARAM", "truncated")
    assert (result.picture_address, sent.len) == (picture.address, size // 2)
    ok(call("pngd_get_image_data", 0, result, sent, -1))
    assert_close(picture.read(), pixels.transpose(2, 0, 1), 0)
    ok(call("pngd_destroy_chn", 0))


@pytest.mark.parametrize("kind", ["JPEG", "H264"])
def test_an_encoders_descriptor_tells_of_each_stream(kind):
    planes = planes_of(ffmpeg_frames(H264_HIGH, packets_of(H264_HIGH))[0])
    picture, attr, frame = (
        Picture(NV12, 96, 64, (128, 16)).fill(planes),
        make("venc_chn_attr"),
        make("video_frame_info"),
    )
    attr.venc_attr.type, attr.rc_attr.rc_mode = enumerator(f"HI_PT_{kind}"), 1
    attr.venc_attr.pic_width, attr.venc_attr.pic_height = 96, 64
    frame.v_frame = make(
        "video_frame",
        width=96,
        height=64,
        pixel_format=NV12,
        pts=77,
        width_stride=(128,),
        virt_addr=(picture.address, picture.address + 128 * 64),
    )

    epoll, count, event = C.c_int(), C.c_int(), make("dvpp_epoll_event", events=1, data=9)
    ok(call("venc_create_chn", 1, attr))
    ok(call("sys_create_epoll", 1, epoll))
    ok(call("sys_ctl_epoll", epoll.value, 1, call("venc_get_fd", 1), event))
    ok(call("venc_start_chn", 1, make("venc_start_param", recv_pic_num=1)))
    ok(call("venc_send_frame", 1, frame, -1))
    fails(call("venc_send_frame", 1, frame, -1), "VENC_NOT_PERM")

    pack, ready = make("venc_pack"), make("dvpp_epoll_event")
    stream = make("venc_stream", pack=C.pointer(pack), pack_cnt=1)
    ok(call("sys_wait_epoll", epoll.value, ready, 1, -1, count))
    assert (count.value, ready.data) == (1, 9)
    ok(call("venc_get_stream", 1, stream, 0))
    data = download(C.cast(pack.addr, C.c_void_p).value, pack.len, np.uint8).tobytes()
    ok(call("venc_release_stream", 1, stream))
    fails(call("venc_release_stream", 1, stream), "VENC_ILLEGAL_PARAM")
    ok(call("sys_wait_epoll", epoll.value, ready, 1, 0, count))
    ok(call("sys_close_epoll", epoll.value))
    ok(call("venc_destroy_chn", 1))

    if kind == "JPEG":
        luma = np.asarray(Image.open(io.BytesIO(data)).convert("L"))
    else:
        luma = planes_of(ffmpeg_frames(H264_HIGH, [data])[0])[0]
    assert (count.value, pack.pts) == (0, 77) and np.abs(luma.astype(int) - planes[0]).mean() < 3
