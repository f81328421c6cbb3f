"""AIPP, against NumPy."""

import numpy as np
import onnx
import pytest

import acl
from support.harness import Net, Run, assert_agree, atc, convert, fails, loaded, ok, run_om

CROP = """aipp_op {
    aipp_mode: static
    input_format: RGB888_U8
    src_image_size_w: 12
    src_image_size_h: 10
    crop: true
    load_start_pos_w: 3
    load_start_pos_h: 1
    crop_size_w: 8
    crop_size_h: 6
    rbuv_swap_switch: true
    mean_chn_0: 104
    min_chn_1: 116.5
    var_reci_chn_2: 0.25
}
"""
RANDOM = np.random.default_rng(0)


def pixels(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def identity(folder, *shape):
    net = Net()
    onnx.save(net.model(net.Identity(net.input(*shape))), folder / "net.onnx")
    return folder / "net.onnx"


def flag(folder, text):
    (folder / "aipp.cfg").write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"--insert_op_conf={folder / 'aipp.cfg'}"


def block(form, settings=""):
    return f"aipp_op {{ aipp_mode: static input_format: {form} {settings} }}"


def check(folder, text, raw, expected):
    """`expected` has channels last."""
    expected = np.float32(expected).transpose(0, 3, 1, 2)
    path = convert(identity(folder, *expected.shape), folder, flag(folder, text))
    assert_agree(run_om(path, [raw]), [expected])


def test_swap_crop_and_scale(tmp_path):
    raw = pixels(2, 10, 12, 3)
    check(tmp_path, CROP, raw, (raw[:, 1:7, 3:11, ::-1] - [104, 116.5, 0]) * [1, 1, 0.25])
    desc = acl.mdl.create_desc()
    ok(acl.mdl.get_desc_from_file(desc, tmp_path / "model.om"))
    assert acl.mdl.get_input_size_by_index(desc, 0) == raw.nbytes
    assert (acl.mdl.get_input_data_type(desc, 0), acl.mdl.get_input_format(desc, 0)) == (4, 1)


@pytest.mark.parametrize("swaps", [False, True])
def test_yuv_to_rgb(tmp_path, swaps):
    raw = pixels(2, 9, 8, 1)
    matrix = np.array([[256, 0, 359], [256, -88, -183], [256, 454, 0]])
    settings = " ".join(f"matrix_r{r}c{c}: {matrix[r, c]}" for r, c in np.ndindex(3, 3))
    settings += f" csc_switch: true input_bias_0: 0 rbuv_swap_switch: {str(swaps).lower()}"
    chroma = raw[:, 6:].reshape(2, 3, 4, 2).repeat(2, 1).repeat(2, 2)[..., :: -1 if swaps else 1]
    yuv = np.concatenate([raw[:, :6], chroma], axis=3) - [0, 128, 128]
    check(tmp_path, block("YUV420SP_U8", settings), raw, np.clip(yuv @ matrix.T >> 8, 0, 255))
    check(tmp_path, block("YUV420SP_U8"), raw, raw[:, :6])

    desc = acl.mdl.create_desc()
    ok(acl.mdl.get_desc_from_file(desc, tmp_path / "model.om"))
    assert ok(acl.mdl.get_input_dims_v2(desc, 0))["dims"] == [2, 9, 8, 1]
    assert ok(acl.mdl.get_input_dims(desc, 0))["dims"] == [2, 6, 8, 3]


def test_other_formats_padding_and_resizing(tmp_path):
    raw = pixels(1, 4, 6, 4)
    check(tmp_path, block("XRGB8888_U8"), raw, raw[..., 1:])
    check(tmp_path, block("XRGB8888_U8", "ax_swap_switch: true"), raw, raw[..., :3])
    grey = "csc_switch: true matrix_r0c0: 76 matrix_r0c1: 150 matrix_r0c2: 30 output_bias_0: 0"
    check(tmp_path, block("RGB888_U8", grey), raw[..., :3], raw[..., :3] @ [[76], [150], [30]] >> 8)
    raw = raw[..., :1]
    padding = (
        "padding: true left_padding_size: 2 bottom_padding_size: 1 padding_value: 7 mean_chn_0: 9"
    )
    check(
        tmp_path,
        block("YUV400_U8", padding),
        raw,
        np.pad(raw - 9.0, [(0, 0), (0, 1), (2, 0), (0, 0)], constant_values=7),
    )
    halving = "resize: true src_image_size_h: 4 src_image_size_w: 6 crop_size_w: 99"
    check(tmp_path, block("YUV400_U8", halving), raw, raw.reshape(1, 2, 2, 3, 2, 1).mean((2, 4)))


def test_with_image_gears(tmp_path):
    flags = (
        "--input_shape=input0:1,3,-1,-1",
        "--dynamic_image_size=2,4;6,2",
        flag(tmp_path, block("RGB888_U8")),
    )
    raw = pixels(1, 6, 2, 3)
    with (
        loaded(convert(identity(tmp_path, 1, 3, "h", "w"), tmp_path, *flags)) as model,
        Run(model, [raw, np.zeros(2, np.int32)]) as run,
    ):
        ok(acl.mdl.set_dynamic_hw_size(model, run.inputs, 1, 6, 2))
        ok(run.execute())
        assert_agree(run.results(), [np.float32(raw).transpose(0, 3, 1, 2)])


def test_how_a_file_is_typed_changes_nothing(tmp_path):
    model = identity(tmp_path, 1, 3, 6, 8)
    clean = convert(model, tmp_path, flag(tmp_path, CROP)).read_bytes()
    forms = [
        CROP.replace("\n", "\r\n").encode("utf-8-sig"),
        CROP.replace("\n", " # 裁剪 {crop: false}\r").encode("utf-16"),
        CROP.replace(": ", "\t :\u00a0").replace("\n", "\n\n"),
        CROP.replace(" ", "").replace("\n", ";").replace("true", "True"),
        CROP.replace("aipp_op {", "# title\naipp_op:\n{")
        .replace("RGB888_U8", '"RGB888_U8",')
        .replace("0.25", "2.5e-1f")
        .rstrip(),
    ]
    for form in forms:
        assert convert(model, tmp_path, flag(tmp_path, form)).read_bytes() == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mean_chn_0", "mean_chn0", 'line 12: "mean_chn0" is not an AIPP setting'),
        ("116.5", "116,5", 'line 13: min_chn_1 is "116,5"'),
        ("size_w: 8", "size_w: 8.5", 'crop_size_w is "8.5", and must be a whole number'),
        ("}", '} "" more', "a quotation is empty"),
        ("crop: true", "crop true", 'line 6: expected ":"'),
        ("crop: true", "crop: true crop: false", "crop has two values"),
        ("crop: true", "", "it gives a height of 10, and the model takes 6"),
        ("pos_w: 3", "pos_w: 5", "src_image_size_w is 12, and 8 pixels are taken from position 5"),
        ("static", "moving", "must be static or dynamic"),
        ("static", "dynamic", "needs max_src_image_size"),
        ("RGB888_U8", "RAW16", '"RAW16" is not supported'),
        ("}", "", 'expected "}", and found the end'),
        ("}", "related_input_rank: 1 }", "the model has 1 inputs"),
        ("}", 'related_input_name: "data" }', 'its inputs are "input0"'),
        ("}", "}" + CROP, "has another block"),
        (CROP, "", 'expected "aipp_op"'),
    ],
)
def test_bad_files_are_explained(tmp_path, old, new, words):
    result = atc(
        identity(tmp_path, 1, 3, 6, 8), tmp_path / "m", flag(tmp_path, CROP.replace(old, new))
    )
    assert result.returncode == 1 and words in result.stdout, result.stdout


DYNAMIC = "aipp_op { aipp_mode: dynamic related_input_rank: 0 max_src_image_size: 500 }"


def parameters(batch, form, width, height, **settings):
    handle = acl.mdl.create_aipp(batch)
    ok(acl.mdl.set_aipp_input_format(handle, form))
    ok(acl.mdl.set_aipp_src_image_size(handle, width, height))
    for name, calls in settings.items():
        for arguments in calls:
            ok(getattr(acl.mdl, f"set_aipp_{name}")(handle, *arguments))
    return handle


def run_dynamic(model, raw, handle, *more):
    with Run(model, [raw, np.zeros((2, 256), np.uint8), *more]) as run:
        ok(acl.mdl.set_input_aipp(model, run.inputs, 1, handle))
        if more:
            ok(acl.mdl.set_dynamic_batch_size(model, run.inputs, 2, len(raw)))
        ok(run.execute())
        return run.results()[0].transpose(0, 2, 3, 1)


def test_one_dynamic_model_takes_other_formats_and_steps_for_each_image(tmp_path):
    with loaded(
        convert(identity(tmp_path, 2, 3, 6, 8), tmp_path, flag(tmp_path, DYNAMIC))
    ) as model:
        assert [ok(acl.mdl.get_aipp_type(model, i)) for i in (0, 1)] == [[2, 1], [3, 2**32 - 1]]

        raw = pixels(2, 12, 12, 3)
        steps = {
            "rbuv_swap_switch": [(1,)],
            "crop_params": [(1, 3, 1, 8, 6, 0)],
            "dtc_pixel_mean": [(104, 0, 0, 0, 0)],
            "dtc_pixel_min": [(0, 116.5, 0, 0, 0)],
            "pixel_var_reci": [(1, 1, 0.25, 1, 0)],
            "scf_params": [(1, 12, 12, 6, 6, 1)],
            "padding_params": [(1, 0, 0, 2, 0, 1)],
        }
        cropped = (raw[0, 1:7, 3:11, ::-1] - [104, 116.5, 0]) * [1, 1, 0.25]
        halved = raw[1, ..., ::-1].reshape(6, 2, 6, 2, 3).mean((1, 3))
        expected = np.float32([cropped, np.pad(halved, [(0, 0), (2, 0), (0, 0)])])
        assert_agree([run_dynamic(model, raw, parameters(2, 3, 12, 12, **steps))], [expected])

        raw, matrix = (
            pixels(2, 9, 8, 1),
            np.array([[298, 0, 409], [298, -100, -208], [298, 516, 0]]),
        )
        handle = parameters(
            2, 1, 8, 6, csc_params=[(1, *matrix.ravel().tolist(), 0, 0, 0, 16, 128, 128)]
        )
        chroma = raw[:, 6:].reshape(2, 3, 4, 2).repeat(2, 1).repeat(2, 2)
        yuv = np.concatenate([raw[:, :6], chroma], axis=3) - [16, 128, 128]
        expected = np.float32(np.clip(yuv @ matrix.T >> 8, 0, 255))
        assert_agree([run_dynamic(model, raw, handle)], [expected])


def test_dynamic_aipp_with_batch_gears(tmp_path):
    flags = "--input_shape=input0:-1,3,6,8", "--dynamic_batch_size=1,2", flag(tmp_path, DYNAMIC)
    with loaded(convert(identity(tmp_path, "n", 3, 6, 8), tmp_path, *flags)) as model:
        for raw in pixels(2, 6, 8, 3), pixels(1, 6, 8, 3):
            result = run_dynamic(model, raw, parameters(len(raw), 3, 8, 6), np.zeros(1, np.int32))
            assert_agree([result], [np.float32(raw)])


def test_bad_dynamic_parameters_are_explained(tmp_path):
    path = convert(identity(tmp_path, 1, 3, 6, 8), tmp_path, flag(tmp_path, DYNAMIC))
    with loaded(path) as model, Run(model, [pixels(200), np.zeros((1, 256), np.uint8)]) as run:
        assert acl.mdl.get_input_index_by_name(run.desc, "ascend_dynamic_aipp_data") == (1, 0)
        assert run.execute() != 0 and "call aclmdlSetInputAIPP" in acl.get_recent_err_msg()
        for handle, index, words in [
            (parameters(1, 3, 20, 20), 1, "1200 bytes, and the model's max_src_image_size is 500"),
            (parameters(2, 3, 8, 6), 1, "for 2 images"),
            (parameters(1, 1, 7, 6), 1, "must be even"),
            (parameters(1, 3, 8, 6), 0, "no dynamic AIPP"),
        ]:
            fails(acl.mdl.set_input_aipp(model, run.inputs, index, handle), 100000, words)
        for handle, words in [
            (parameters(1, 3, 8, 7), "a height of 7, and the model takes 6"),
            (parameters(1, 3, 8, 6, crop_params=[(1, 1, 0, 8, 6, 0)]), "from position 1"),
            (parameters(1, 3, 10, 10), "has 200 bytes, and the parameters need 300"),
        ]:
            ok(acl.mdl.set_aipp_by_input_index(model, run.inputs, 0, handle))
            assert run.execute() != 0 and words in acl.get_recent_err_msg()
