"""JPEG and PNG, against Pillow and FFmpeg."""

import io
import struct
import zlib

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import acl
from acl import media
from support.harness import download, fails, ok, output_of, upload
from support.media import (
    BGR,
    GREY,
    INVALID,
    NV12,
    NV16,
    NV21,
    NV24,
    RGB,
    RGBA,
    YUYV,
    Picture,
    assert_close,
    finish,
    on_device,
    on_host,
    planes_of,
    saved,
    scene,
)

DECODED = 128, 16
SCENE = scene(75, 51)


def decode(channel, data, form, kind="jpeg"):
    width, height, _ = ok(getattr(media, f"dvpp_{kind}_get_image_info")(*on_host(data)))
    picture = Picture(form, width, height, DECODED)
    assert ok(getattr(media, f"dvpp_{kind}_predict_dec_size")(*on_host(data), form)) == picture.size
    ok(finish(queue(channel, data, picture, kind)))
    return picture.read()


def queue(channel, data, picture, kind="jpeg"):
    return getattr(media, f"dvpp_{kind}_decode_async")(channel, *on_device(data), picture.desc, 0)


def pillows(data, mode):
    return list(np.asarray(Image.open(io.BytesIO(data)).convert(mode)).transpose(2, 0, 1))


def ffmpegs(data):
    return planes_of(av.CodecContext.create("mjpeg", "r").decode(av.Packet(data))[0])


def sampled(name):
    factors = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}")
    return cv2.imencode(".jpg", SCENE, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors])[1].tobytes()


def with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6  # on its side
    return saved(SCENE, "JPEG", exif=exif, icc_profile=bytes(70000), comment=b"\xff\xd9")


JPEGS = {
    **{name: sampled(name) for name in ("444", "422", "420", "440", "411")},
    "grey": saved(SCENE[..., 0], "JPEG"),
    "progressive": saved(SCENE, "JPEG", progressive=True),
    "restarts": saved(SCENE, "JPEG", restart_marker_blocks=3, optimize=True),
    "exif": with_exif(),
    "cmyk": saved(Image.fromarray(SCENE).convert("CMYK"), "JPEG"),
    "rgb": saved(SCENE, "JPEG", keep_rgb=True, subsampling=0),
    "trailing bytes": saved(SCENE, "JPEG") + b"more" * 100,
}


@pytest.mark.parametrize("name", JPEGS)
def test_a_jpeg_gives_pillows_colours(channel, name):
    assert_close(decode(channel, JPEGS[name], RGB), pillows(JPEGS[name], "RGB"), 1)


@pytest.mark.parametrize("name", JPEGS)
def test_any_jpeg_decodes_to_nv12(channel, name):
    y, u, v = pillows(JPEGS[name], "YCbCr")
    halved = [np.asarray(Image.fromarray(plane).reduce(2)) for plane in (u, v)]
    assert_close(decode(channel, JPEGS[name], NV12), [y, *halved], 4)


@pytest.mark.parametrize(
    ("name", "form", "subsampling"),
    [("444", NV24, 0), ("422", NV16, 1), ("420", NV21, 2), ("grey", GREY, 3), ("440", 1000, 4)],
)
def test_a_jpeg_keeps_its_own_samples(channel, name, form, subsampling):
    components = 1 if form == GREY else 3
    info = media.dvpp_jpeg_get_image_info_v2(*on_host(JPEGS[name]))
    assert ok(info) == [75, 51, components, subsampling]
    assert_close(decode(channel, JPEGS[name], form), ffmpegs(JPEGS[name]), 1)


def test_the_decoder_completes_a_bare_description(channel):
    picture = Picture(NV12, 75, 51, DECODED).describe(
        width=0, height=0, width_stride=0, height_stride=0
    )
    ok(finish(queue(channel, JPEGS["420"][:-2], picture)))  # some cameras leave out the end marker
    fields = "width", "height", "width_stride", "height_stride", "ret_code"
    described = [getattr(media, f"dvpp_get_pic_desc_{name}")(picture.desc) for name in fields]
    assert described == [75, 51, 128, 64, 0]
    assert_close(picture.read(), ffmpegs(JPEGS["420"]), 1)


def test_an_odd_side_that_was_rounded_up_repeats_its_edge(channel):
    picture = Picture(NV12, 76, 52, DECODED)
    ok(finish(queue(channel, JPEGS["420"], picture)))
    assert_close(picture.read()[:1], [np.pad(ffmpegs(JPEGS["420"])[0], (0, 1), "edge")], 1)


def test_a_310p3_has_narrower_strides_whatever_is_described():
    script = """
        from support.media import *
        ok(acl.rt.set_device(0))
        data = saved(scene(130, 40), "JPEG")
        picture = Picture(NV12, 130, 40, (64, 16)).describe(width_stride=256)
        with image_channel() as channel:
            ok(finish(media.dvpp_jpeg_decode_async(channel, *on_device(data), picture.desc, 0)))
        print(media.dvpp_get_pic_desc_width_stride(picture.desc))
        assert_close(picture.read()[:1], [np.asarray(Image.open(io.BytesIO(data)).convert("L"))], 1)
    """
    assert output_of(script, HOSTCANN_SOC="Ascend310P3") == ["192"]


def interlaced_png(rgb):
    """Pillow reads these, and does not write them."""
    passes = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)
    parts = (rgb[y::down, x::across] for y, x, down, across in (*passes, (1, 0, 2, 1)))
    rows = b"".join(b"\0" + row.tobytes() for part in parts for row in part)
    return png_of(*rgb.shape[1::-1], zlib.compress(rows), interlace=1)


def png_of(width, height, compressed, interlace=0):
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, interlace)
    chunks = b"IHDR" + header, b"IDAT" + compressed, b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


ALPHA = np.dstack([SCENE, SCENE[::-1, :, 0]])
PNGS = {
    "rgb": saved(SCENE, "PNG"),
    "alpha": saved(ALPHA, "PNG"),
    "grey": saved(SCENE[..., 0], "PNG"),
    "grey and alpha": saved(Image.fromarray(ALPHA).convert("LA"), "PNG"),
    "one bit": saved(SCENE[..., 0] > 128, "PNG"),
    "palette": saved(Image.fromarray(SCENE).quantize(13), "PNG", transparency=2, bits=4),
    "16 bits": cv2.imencode(".png", np.uint16(SCENE) * 257)[1].tobytes(),
    "interlaced": interlaced_png(SCENE),
}


@pytest.mark.parametrize("name", PNGS)
def test_a_png_gives_pillows_pixels_exactly(channel, name):
    expected = pillows(PNGS[name], "RGBA")
    assert_close(decode(channel, PNGS[name], RGBA, "png"), expected, 0)
    assert_close(decode(channel, PNGS[name], BGR, "png"), expected[:3], 0)


def jpeg_claiming(width, height, progressive=False):
    data = saved(SCENE, "JPEG", progressive=progressive)
    at = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


@pytest.mark.parametrize(
    ("kind", "data", "words"),
    [
        ("jpeg", JPEGS["420"][:900], "truncated"),
        ("jpeg", JPEGS["420"][:100], "truncated"),
        ("jpeg", JPEGS["progressive"][:-30], "truncated"),
        ("jpeg", JPEGS["restarts"].replace(b"\xff\xd2", b"\xff\xd5"), "damaged"),
        ("jpeg", PNGS["rgb"], "Not a JPEG"),
        ("jpeg", jpeg_claiming(60000, 60000), "over 8192 pixels: it is 60000x60000"),
        ("jpeg", jpeg_claiming(8192, 8192, True), "needs 100663296"),
        ("jpeg", saved(SCENE[:20], "JPEG"), "under 32 pixels: it is 75x20"),
        ("png", PNGS["rgb"][:-200], "truncated"),
        ("png", PNGS["rgb"][:200] + b"?" + PNGS["rgb"][201:], "damaged"),
        ("png", JPEGS["420"], "signature"),
        ("png", png_of(10**6, 10**6, zlib.compress(b"")), "over 4096 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_explained_and_the_channel_goes_on(channel, kind, data, words):
    picture = Picture(NV12, 75, 51, DECODED)
    fails(finish(queue(channel, data, picture, kind)), INVALID, words)
    assert media.dvpp_get_pic_desc_ret_code(picture.desc) == 1
    picture.read()

    ok(finish(queue(channel, JPEGS["420"], picture)))
    assert_close(picture.read(), ffmpegs(JPEGS["420"]), 1)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_damage_anywhere_stays_inside_the_buffer(channel, kind):
    random, files, outcomes = (
        np.random.default_rng(0),
        list((JPEGS if kind == "jpeg" else PNGS).values()),
        set(),
    )
    picture = Picture(RGB, 128, 64, DECODED)
    for _ in range(300):
        data = bytearray(files[random.integers(len(files))])
        for at in random.integers(len(data), size=2) >> random.integers(4):
            data[at] = random.integers(256)
        outcomes.add(finish(queue(channel, bytes(data), picture, kind)))
        picture.read()
    assert INVALID in outcomes and outcomes <= {0, INVALID}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"width_stride": 80}, "it is 80, and should be 128 for 75 pixels"),
        ({"height_stride": 52}, "the next multiple of 16 is 64"),
        (
            {"size": 75 * 52 * 3 // 2},
            "is 5850 bytes, and 75x51 of YUV_SEMIPLANAR_420 with strides of 128 and 64 needs 12288",
        ),
        ({"format": 99}, "the pixel format is 99"),
        ({"data": 0}, "its address is NULL"),
    ],
)
def test_a_bad_output_is_told_the_right_value(channel, fields, words):
    picture = Picture(NV12, 75, 51, DECODED).describe(**fields)
    fails(finish(queue(channel, JPEGS["420"], picture)), INVALID, words)


def test_each_call_wants_its_own_kind_of_memory_and_channel(channel):
    data, picture = JPEGS["420"], Picture(NV12, 75, 51, DECODED)
    fails(media.dvpp_jpeg_get_image_info(*on_device(data)), INVALID, "is device memory")
    fails(
        media.dvpp_jpeg_decode_async(channel, *on_host(data), picture.desc, 0),
        107000,
        "not device memory",
    )

    other = media.dvpp_create_channel_desc()
    fails(queue(other, data, picture), INVALID, "call acldvppCreateChannel")
    ok(media.dvpp_set_channel_desc_mode(other, 1))
    ok(media.dvpp_create_channel(other))
    fails(queue(other, data, picture), INVALID, "the channel's mode is 1, and this call needs 3")


def encode(channel, picture, quality, room=None):
    config = media.dvpp_create_jpege_config()
    ok(media.dvpp_set_jpege_config_level(config, quality))
    room = room or ok(media.dvpp_jpeg_predict_enc_size(picture.desc, config))
    size, output = struct.pack("I", room), upload(np.zeros(room + 1, np.uint8))
    address = acl.util.bytes_to_ptr(size)
    code = finish(media.dvpp_jpeg_encode_async(channel, picture.desc, output, address, config, 0))
    data = download(output, room + 1, np.uint8).tobytes()
    assert data[-1] == 0
    return data[: struct.unpack("I", size)[0]], code


@pytest.mark.parametrize("form", [GREY, NV12, NV21, NV16, NV24, YUYV])
def test_noise_at_the_best_quality_fits_the_prediction_and_survives(channel, form):
    picture = Picture(form, 70, 50).randomise(np.random.default_rng(form))
    assert_close(ffmpegs(ok(encode(channel, picture, 100))), picture.planes, 2)


def test_quality_is_pillows(channel):
    picture = Picture(BGR, 75, 51).fill(SCENE.transpose(2, 0, 1))
    expected = pillows(saved(SCENE, "JPEG", quality=60), "RGB")
    assert_close(pillows(ok(encode(channel, picture, 60)), "RGB"), expected, 0)


def test_an_encoder_with_too_little_room_says_how_much_it_needs(channel):
    picture = Picture(NV12, 96, 96).randomise(np.random.default_rng(0))
    data = ok(encode(channel, picture, 100))
    assert ok(encode(channel, picture, 100, len(data))) == data
    for room in 100, len(data) - 1:
        fails(encode(channel, picture, 100, room), INVALID, f"the JPEG needs {len(data)}")
