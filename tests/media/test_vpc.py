"""Version 1's VPC, against OpenCV and Pillow. Every read also checks the guard bytes."""

import cv2
import numpy as np
import pytest
from PIL import Image

from acl import media
from support.harness import fails, ok, output_of
from support.media import (
    BGR,
    FORMATS,
    GREY,
    GUARD,
    INVALID,
    NV12,
    NV24,
    RGB,
    RGBA,
    YUV444,
    Picture,
    assert_close,
    finish,
    is_rgb,
    scene,
)


def area(left, top, width, height):
    return media.dvpp_create_roi_config(left, left + width - 1, top, top + height - 1)


def part(picture, planes, left, top, width, height):
    """Views of an area with even edges."""
    views = []
    for plane in planes:
        down, across = round(picture.height / plane.shape[0]), round(picture.width / plane.shape[1])
        views.append(
            plane[top // down : (top + height) // down, left // across : (left + width) // across]
        )
    return views


def scaled(planes, like, interpolation=cv2.INTER_LINEAR):
    return [
        cv2.resize(plane, other.shape[::-1], interpolation=interpolation)
        for plane, other in zip(planes, like)
    ]


def resize(channel, source, target, interpolation=0):
    config = media.dvpp_create_resize_config()
    ok(media.dvpp_set_resize_config_interpolation(config, interpolation))
    code = media.dvpp_vpc_resize_async(channel, source.desc, target.desc, config, 0)
    ok(media.dvpp_destroy_resize_config(config))
    return finish(code)


def convert(channel, source, form):
    target = Picture(form, source.width, source.height)
    ok(finish(media.dvpp_vpc_convert_color_async(channel, source.desc, target.desc, 0)))
    return target


@pytest.mark.parametrize("form", FORMATS)
def test_resizing_agrees_with_opencv(channel, form):
    random = np.random.default_rng(form)
    for interpolation, opencvs, bound in [(0, cv2.INTER_LINEAR, 1), (2, cv2.INTER_NEAREST, 0)] * 4:
        source, target = (Picture(form, *random.integers(20, 200, 2).tolist()) for _ in range(2))
        ok(resize(channel, source.randomise(random), target, interpolation))
        planes = target.read()
        assert_close(planes, scaled(source.planes, planes, opencvs), bound)


def random_area(random, picture, step):
    left, top = step * int(random.integers(2)), 2 * int(random.integers(5))
    spare = picture.width - left, picture.height - top
    return left, top, *(2 * int(random.integers(6, side // 2 + 1)) for side in spare)


@pytest.mark.parametrize("form", FORMATS)
def test_pasting_leaves_the_rest_alone(channel, form):
    random = np.random.default_rng(form)
    for _ in range(6):
        source, target = Picture(form, 90, 60).randomise(random), Picture(form, 70, 80)
        crop, paste = random_area(random, source, 2), random_area(random, target, 16)
        areas = area(*crop), area(*paste)
        ok(
            finish(
                media.dvpp_vpc_crop_and_paste_async(channel, source.desc, target.desc, *areas, 0)
            )
        )

        planes = target.read()
        pasted = part(target, planes, *paste)
        assert_close(pasted, scaled(part(source, source.planes, *crop), pasted), 1)
        for view in pasted:
            view[...] = GUARD
        assert all((plane == GUARD).all() for plane in planes)


def test_colours_are_jpegs(channel):
    rgb = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    yuv = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]].transpose(2, 0, 1)
    source = Picture(BGR, 50, 40).fill(rgb.transpose(2, 0, 1))
    assert_close(convert(channel, source, YUV444).read(), yuv, 1)
    assert_close(convert(channel, source, GREY).read(), yuv[:1], 1)

    halved = [np.asarray(Image.fromarray(plane).reduce(2)) for plane in yuv[1:]]
    assert_close(convert(channel, source, NV12).read(), [yuv[0], *halved], 1)

    repeated = [plane.repeat(2, 0).repeat(2, 1) for plane in halved]
    back = cv2.cvtColor(np.dstack([yuv[0], *repeated[::-1]]), cv2.COLOR_YCrCb2RGB)
    source = Picture(NV12, 50, 40).fill([yuv[0], *halved])
    assert_close(
        convert(channel, source, RGBA).read(), [*back.transpose(2, 0, 1), np.full((40, 50), 255)], 1
    )
    assert_close(convert(channel, source, NV24).read(), [yuv[0], *repeated], 0)


@pytest.mark.parametrize("first", FORMATS[1:])
def test_every_pair_of_formats_keeps_the_picture(channel, first):
    rgb = scene(121, 91).transpose(2, 0, 1)
    source = convert(channel, Picture(RGB, 121, 91).fill(rgb), first)
    for second in FORMATS[1:]:
        result = convert(channel, convert(channel, source, second), RGB).read()
        assert_close(result, rgb, 0 if is_rgb(first) and is_rgb(second) else 8)


def border(kind, *margins):
    config = media.dvpp_create_border_config()
    ok(media.dvpp_set_border_config_border_type(config, kind))
    for side, margin in zip(("top", "bottom", "left", "right"), margins):
        ok(getattr(media, f"dvpp_set_border_config_{side}")(config, margin))
    for index in range(3):
        ok(media.dvpp_set_border_config_value(config, index, 10.0 * index))
    return config


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize("form", [RGB, NV12])
def test_borders_agree_with_opencv(channel, form, kind):
    opencvs = cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101
    margins = 4, 30, 50, 0  # some wider than the picture
    source, target = (
        Picture(form, 20, 12).randomise(np.random.default_rng(0)),
        Picture(form, 70, 46),
    )
    ok(
        finish(
            media.dvpp_vpc_make_border_async(
                channel, source.desc, target.desc, border(kind, *margins), 0
            )
        )
    )

    expected = []
    for index, plane in enumerate(source.planes):
        own = (margin * plane.shape[0] // 12 for margin in margins)
        expected.append(cv2.copyMakeBorder(plane, *own, opencvs[kind], value=10 * index))
    assert_close(target.read(), expected, 0)


def batch_of(count, *shape):
    batch = media.dvpp_create_batch_pic_desc(count)
    return batch, [Picture(*shape, desc=media.dvpp_get_pic_desc(batch, i)) for i in range(count)]


def test_each_input_of_a_batch_makes_its_own_outputs(channel):
    random = np.random.default_rng(0)
    (inputs, sources), (outputs, targets) = batch_of(3, NV12, 90, 60), batch_of(4, NV12, 48, 32)
    crops = [random_area(random, sources[0], 2) for _ in targets]
    areas = [area(*crop) for crop in crops]
    used = [sources[0].randomise(random), *[sources[2].randomise(random)] * 3]

    ok(finish(media.dvpp_vpc_batch_crop_async(channel, inputs, [1, 0, 3], outputs, areas, 0)[1]))
    for source, crop, target in zip(used, crops, targets):
        assert_close(target.read(), scaled(part(source, source.planes, *crop), target.planes), 1)

    borders = [border(0, 6, 6, 0, 0)] * 4
    submit = media.dvpp_vpc_batch_crop_resize_make_border_async
    ok(finish(submit(channel, inputs, [1, 0, 3], outputs, areas, borders, 0, 0)[1]))
    inner = cv2.resize(part(used[3], used[3].planes, *crops[3])[0], (48, 20))
    assert_close(targets[3].read()[:1], [np.pad(inner, [(6, 6), (0, 0)])], 1)

    result = media.dvpp_vpc_batch_crop_async(channel, inputs, [4, 1], outputs, areas * 2, 0)
    fails(result, INVALID, "roiNums adds up to 5, and the output batch has 4")
    areas[2] = area(1, 0, 21, 20)
    result = media.dvpp_vpc_batch_crop_async(channel, inputs, [4], outputs, areas, 0)
    fails(result, INVALID, "area 2: the chip")
    ok(media.dvpp_destroy_batch_pic_desc(outputs))
    assert media.dvpp_set_pic_desc_width(targets[0].desc, 1) != 0


@pytest.mark.parametrize(
    ("shape", "fields", "words"),
    [
        ((NV12, 100, 50), {"width_stride": 100}, "it is 100, and should be 112"),
        ((RGB, 100, 50), {"width_stride": 112}, "100 pixels of RGB_888 need 336"),
        ((NV12, 100, 49), {"height_stride": 49}, "the next multiple of 2 is 50"),
        ((NV12, 100, 50), {"height_stride": 48}, "50 rows need 50"),
        ((NV12, 100, 50), {"size": 7500}, "needs 8400"),
        ((NV12, 100, 50), {"width": 0}, "it is 0x50"),
        ((NV12, 100, 50), {"width_stride": 2**32 - 16}, "need 112"),
        ((NV12, 16, 50), {}, "under 32"),
        ((NV12, 100, 4), {}, "under 6"),
        ((GREY, 4112, 50), {}, "over 4096"),
        ((GREY, 4000, 50), {}, "goes from 200 to 4000, and can go up to 3200"),
        ((NV12, 100, 6), {}, "goes from 200 to 6, and can go down to 7"),
    ],
)
def test_a_bad_picture_is_told_the_right_value(channel, shape, fields, words):
    target = Picture(*shape).describe(**fields)
    fails(resize(channel, Picture(NV12, 200, 200), target), INVALID, words)
    assert all((plane == GUARD).all() for plane in target.read())


@pytest.mark.parametrize(
    ("crop", "paste", "words"),
    [
        ((1, 0, 21, 20), (0, 0, 20, 20), "the crop area's left is 1, and could be 0"),
        ((0, 0, 20, 21), (0, 0, 20, 20), "the crop area's bottom is 20, and could be 19"),
        ((0, 0, 8, 20), (0, 0, 20, 20), "under 10 pixels wide"),
        ((0, 0, 20, 4), (0, 0, 20, 20), "under 6 pixels high"),
        ((0, 0, 66, 20), (0, 0, 20, 20), "reaches right to 65"),
        ((10, 0, -2, 20), (0, 0, 20, 20), "is no part of a picture"),
        ((0, 0, 20, 20), (8, 0, 20, 20), "the next multiple of 16 is 16"),
        ((0, 0, 20, 20), (0, 50, 20, 20), "the paste area reaches"),
    ],
)
def test_a_bad_area_is_told_the_right_value(channel, crop, paste, words):
    descs = Picture(NV12, 64, 64).desc, Picture(NV12, 64, 64).desc
    fails(
        media.dvpp_vpc_crop_and_paste_async(channel, *descs, area(*crop), area(*paste), 0),
        INVALID,
        words,
    )


def test_only_nv12_can_be_resized_from_8k(channel):
    ok(resize(channel, Picture(NV12, 8192, 20), Picture(NV12, 400, 20)))
    fails(resize(channel, Picture(NV12, 8208, 20), Picture(NV12, 400, 20)), INVALID, "over 8192")
    fails(resize(channel, Picture(RGB, 8192, 20), Picture(NV12, 400, 20)), INVALID, "over 4096")


def test_a_buffer_that_is_shorter_than_it_is_said_to_be_is_refused(channel):
    target = Picture(NV12, 64, 64).describe(height=128, height_stride=128, size=1 << 20)
    assert resize(channel, Picture(NV12, 64, 64), target) == 107000


def test_without_the_chips_rules_any_stride_will_do():
    script = """
        from support.media import *
        ok(acl.rt.set_device(0))
        source, target = (Picture(RGB, 5, 3, (1, 1)) for _ in range(2))
        source.randomise(np.random.default_rng(0))
        with image_channel() as channel:
            ok(finish(media.dvpp_vpc_resize_async(channel, source.desc, target.desc, 0, 0)))
        assert_close(target.read(), source.planes, 0)
    """
    output_of(script, HOSTCANN_CHIP_RULES="off")
