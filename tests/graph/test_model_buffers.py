"""A model's buffers, files and flags are what the program says they are."""

import numpy as np
import onnx
import pytest

import acl
from ge import offline_compile
from ge.es import all as ops
from ge.es.graph_builder import GraphBuilder
from ge.graph.types import DataType
from hostcann import UnsupportedError, backend
from support.harness import (
    ROOT,
    Net,
    Run,
    assert_agree,
    atc,
    convert,
    download,
    execute,
    fails,
    loaded,
    ok,
    reference,
    run_om,
    run_script,
    upload,
)

BAD_BUFFER, BAD_SHAPE = 145000, 145021
UNDEFINED, FLOAT, FLOAT16, INT32, DOUBLE = -1, 0, 1, 3, 11
NCHW, ND, FRACTAL_NZ = 0, 2, 29
SHAPES = {"fixed": "--input_shape=input0:4", "free": "--input_shape=input0:-1"}


def describe(dataset, dtype, shape, layout):
    description = acl.create_tensor_desc(dtype, shape, layout)
    ok(acl.mdl.set_dataset_tensor_desc(dataset, description, 0))
    acl.destroy_tensor_desc(description)


def negation(dtype):
    net = Net()
    return net.model(net.Neg(net.given(np.zeros(4, dtype), "n")))


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize(
    ("takes", "holds", "label", "words"),
    [
        ("f4", "f8", (DOUBLE, ND), "described as float64, and the model has float32"),
        ("f4", "i4", (INT32, NCHW), "described as int32, and the model has float32"),
        ("i4", "f4", (FLOAT, ND), "described as float32, and the model has int32"),
        ("f2", "f4", (FLOAT, NCHW), "described as float32, and the model has float16"),
        ("f4", "f4", (FLOAT, FRACTAL_NZ), "tiled format 29"),
        ("f2", "f2", (FLOAT16, ND), None),
        ("f2", "f2", (UNDEFINED, ND), None),
        ("f2", "f2", (FLOAT, NCHW), None),  # as msame labels every input
        ("i8", "i8", (FLOAT, NCHW), None),
    ],
)
def test_an_input_is_held_to_its_description(tmp_path, shapes, takes, holds, label, words):
    x = np.arange(4).astype(holds)
    path = convert(negation(takes), tmp_path, SHAPES[shapes])
    with loaded(path) as model, Run(model, [x]) as run:
        describe(run.inputs, label[0], [4], label[1])
        if words:
            fails(run.execute(), BAD_BUFFER, words)
        else:
            ok(run.execute())
            assert_agree(run.results(), [-x])


@pytest.mark.parametrize("shapes", SHAPES)
def test_an_output_is_held_to_its_description(tmp_path, shapes):
    path = convert(negation("f4"), tmp_path, SHAPES[shapes])
    with loaded(path) as model, Run(model, [np.ones(4, "f4")], [32]) as run:
        describe(run.outputs, DOUBLE, [4], ND)
        fails(run.execute(), BAD_BUFFER, 'output 0 ("Neg0"): it is described as float64')


def test_a_description_may_not_contradict_the_gear(tmp_path):
    path = convert(negation("f4"), tmp_path, SHAPES["free"], "--dynamic_batch_size=2,4")
    with loaded(path) as model, Run(model, [np.ones(4, "f4"), np.zeros(1, "i4")]) as run:
        ok(acl.mdl.set_dynamic_batch_size(model, run.inputs, 1, 2))
        fails(run.execute(), BAD_SHAPE, "described as [4], and the gear that is set has [2]")
        describe(run.inputs, INT32, [2], ND)
        fails(run.execute(), BAD_BUFFER, "described as int32")


def dataset_of(*buffers):
    dataset = acl.mdl.create_dataset()
    for address, size in buffers:
        ok(acl.mdl.add_dataset_buffer(dataset, acl.create_data_buffer(address, size)))
    return dataset


@pytest.mark.parametrize("way", ["blocking", "stream", "capture"])
@pytest.mark.parametrize("kind", ["fixed", "streams", "free", "staged"])
@pytest.mark.parametrize("shift", [0, 64])
def test_an_output_may_overlap_an_input(tmp_path, way, kind, shift):
    net = Net()
    x = net.input("n", 48)
    y = net.Transpose(x)
    if kind == "streams":
        y = net.Add(net.MatMul(y, net.normal(48, 48)), net.MatMul(x, net.normal(48, 48)))
    if kind == "staged":
        y = net.Compress(y, net.Less(net.ReduceMax(x, axes=[1], keepdims=0), 1e9), axis=0)
    proto, value = net.model(y, net.Neg(x)), net.normal(48, 48)
    flags = ["--input_shape=input0:" + ("-1,48" if kind == "free" else "48,48")]
    flags += ["--enable_single_stream=" + str(kind != "streams")]
    memory, apart = upload(np.concatenate([value, value])), upload(value)
    inputs = dataset_of((memory, value.nbytes))
    outputs = dataset_of((memory + shift, value.nbytes), (apart, value.nbytes))
    describe(inputs, FLOAT, value.shape, ND)

    stream = ok(acl.rt.create_stream())
    with loaded(convert(proto, tmp_path, *flags)) as model:
        if way == "blocking":
            ok(acl.mdl.execute(model, inputs, outputs))
        elif way == "stream":
            ok(acl.mdl.execute_async(model, inputs, outputs, stream))
        else:
            ok(acl.mdl.ri_capture_begin(stream, 0))
            ok(acl.mdl.execute_async(model, inputs, outputs, stream))
            graph = ok(acl.mdl.ri_capture_end(stream))
            value = net.normal(48, 48)  # the input is read at the replay
            ok(acl.rt.memcpy(memory, value.nbytes, value.ctypes.data, value.nbytes, 1))
            ok(acl.mdl.ri_execute_async(graph, stream))
            ok(acl.mdl.ri_destroy(graph))
        ok(acl.rt.synchronize_stream(stream))
    found = [download(address, value.shape, "f4") for address in (memory + shift, apart)]
    assert_agree(found, reference(proto, [value]))
    ok(acl.rt.free(memory))
    ok(acl.rt.free(apart))


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("count", [2, 300])
def test_outputs_may_not_overlap_each_other(tmp_path, shapes, count):
    net = Net()
    x = net.input("n")
    proto = net.model(*(net.Add(x, float(i)) for i in range(count)))
    memory = upload(np.zeros(4 * count + 4, "f4"))
    inputs = dataset_of((memory + 16 * count, 16))
    describe(inputs, FLOAT, [4], ND)
    apart = [(memory + 16 * i, 16) for i in reversed(range(count))]
    with loaded(convert(proto, tmp_path, SHAPES[shapes])) as model:
        ok(acl.mdl.execute(model, inputs, dataset_of(*apart)))
        clashing = dataset_of((memory + 12, 16), *apart[1:])
        fails(acl.mdl.execute(model, inputs, clashing), BAD_BUFFER, "overlaps that of output")
    ok(acl.rt.free(memory))


def test_buffers_may_not_overlap_a_models_areas(tmp_path):
    net = Net()
    proto = net.model(net.MatMul(net.Tanh(net.input(1, 16)), net.normal(16, 16)))
    path = convert(proto, tmp_path)
    work_size, weight_size = ok(acl.mdl.query_size(path))
    work, weights, spare = (upload(np.zeros(size, "u1")) for size in (work_size, weight_size, 64))
    refused = acl.mdl.load_from_file_with_mem(path, weights, work_size, weights, weight_size)
    fails(refused, BAD_BUFFER, "the work area overlaps the weight area")

    model = ok(acl.mdl.load_from_file_with_mem(path, work, work_size, weights, weight_size))
    for x, y, words in (work, spare, "work area"), (spare, weights, "weight area"):
        fails(acl.mdl.execute(model, dataset_of((x, 64)), dataset_of((y, 64))), BAD_BUFFER, words)
    ok(acl.mdl.unload(model))
    for address in work, weights, spare:
        ok(acl.rt.free(address))


def lookup(count):
    """Gives some of `count` ones."""
    net = Net()
    return net.model(net.Gather(np.ones(count, "f4"), net.given([0, count // 2, count - 1])))


@pytest.mark.plain_build  # it starts a process, whose crash would otherwise end the run
@pytest.mark.parametrize(
    ("source", "change"), [("om", "truncate"), ("om", "overwrite"), ("external data", "truncate")]
)
def test_a_file_that_keeps_changing_gives_an_error_or_a_whole_model(tmp_path, source, change):
    script = """
        import os, sys, threading, time
        import numpy as np
        import acl
        from support.harness import execute, ok
        from hostcann import UnsupportedError, backend

        path, model_path, change = sys.argv[1:]
        whole, file, is_done = open(path, "rb").read(), os.open(path, os.O_WRONLY), False

        def keep_changing():
            while not is_done:
                if change == "truncate":
                    os.ftruncate(file, 0)
                else:
                    os.pwrite(file, np.full(1024, 2, "f4").tobytes(), len(whole) - 4096)
                time.sleep(0.002)
                os.pwrite(file, whole, 0)
                time.sleep(0.008)

        def run(index):
            if path != model_path:
                try:
                    return backend.prepare(model_path).run([index])
                except UnsupportedError:
                    return []
            model, code = acl.mdl.load_from_file(path)
            return [] if code else execute(model, [index])

        ok(acl.rt.set_device(0))
        threading.Thread(target=keep_changing, daemon=True).start()
        for _ in range(20):
            assert all((y == 1).all() for y in run(np.array([0, 1 << 20, (1 << 21) - 1])))
        is_done = True
    """
    if source == "om":
        path = model = convert(lookup(1 << 21), tmp_path)
    else:
        path, model = tmp_path / "weights", tmp_path / "m.onnx"
        onnx.save(lookup(1 << 21), model, save_as_external_data=True, location=path.name)
    result = run_script(script, path, model, change, cwd=ROOT / "tests")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("shape", ["3,1024", "-1,1024"])
def test_weights_leave_the_file_only_after_their_last_use(tmp_path, shape):
    net = Net()
    x, shared = net.input("n", 1024), net._name(net.normal(1024, 1280) / 32)
    y = net.Gemm(net.MatMul(x, shared), shared, net.normal(1024), transB=1)
    proto = net.model(
        net.MatMul(y, net.normal(1024, 700)), net.Gather(shared, net.ArgMax(x, axis=1))
    )
    value = net.normal(3, 1024)
    path = convert(proto, tmp_path, f"--input_shape=input0:{shape}")
    assert_agree(run_om(path, [value]), reference(proto, [value]))


def test_a_bundles_models_share_weights_in_the_file(tmp_path):
    random = np.random.default_rng(0)
    x, weights = (random.standard_normal(shape, "f4") for shape in [(2, 1024), (1024, 1280)])
    builder = GraphBuilder("product")
    port = builder.create_input(index=0, name="x", data_type=DataType.DT_FLOAT, shape=x.shape)
    builder.set_graph_output(ops.MatMul(port, weights), 0)
    entry = offline_compile.GraphWithOptions(builder.build_and_reset(), {})
    offline_compile.build_initialize({})
    bundle = offline_compile.bundle_build_model([entry, entry])
    offline_compile.bundle_save_model(str(tmp_path / "bundle"), bundle)
    offline_compile.build_finalize()

    assert (tmp_path / "bundle.om").stat().st_size < 2 * weights.nbytes
    loaded_bundle = ok(acl.mdl.bundle_load_from_file(tmp_path / "bundle.om"))
    for i in range(2):
        model = ok(acl.mdl.bundle_get_model_id(loaded_bundle, i))
        assert_agree(execute(model, [x]), [x @ weights])
    ok(acl.mdl.bundle_unload(loaded_bundle))


@pytest.mark.plain_build  # a sanitizer has its own malloc
def test_a_load_does_not_hide_an_upload_from_freed_memory(tmp_path):
    script = """
        import ctypes, sys
        import acl

        libc, size = ctypes.CDLL(None), 300_000
        libc.malloc.restype = ctypes.c_void_p
        acl.rt.set_device(0)
        assert acl.mdl.load_from_file(sys.argv[1])[1] == 0
        memory, image = acl.rt.malloc(size, 0)[0], libc.malloc(size)
        libc.free(ctypes.c_void_p(image))
        print(acl.rt.memcpy(memory, size, image, size, 1))
    """
    net = Net()  # packing these weights takes large blocks for a while
    model = net.model(net.Conv(net.input(1, 256, 16, 16), net.normal(256, 256, 3, 3), pads=[1] * 4))
    assert run_script(script, convert(model, tmp_path)).stdout == "107000\n"


def test_bytes_have_no_folder(tmp_path, monkeypatch):
    model = lookup(1024)
    weights = model.graph.initializer[0]
    (tmp_path / "weights").write_bytes(weights.raw_data)
    onnx.external_data_helper.set_external_data(weights, "weights")
    weights.ClearField("raw_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(UnsupportedError, match="given as bytes has no folder"):
        backend.prepare(model)

    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert_agree(backend.prepare("m.onnx").run([np.array([0, 1, 2])]), [np.ones(3, "f4")])


FIXED = SHAPES["fixed"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"{FIXED} --precision_mode=force_fp32 --precision_mode_v2=fp16", "contradicts"),
        (f"{FIXED} --precision_mode=force_fp16 --precision_mode_v2=origin", "contradicts"),
        (f"{FIXED} --precision_mode=force_fp32 --precision_mode_v2=mixed_bfloat16", "contradicts"),
        (f"{FIXED} --precision_mode=force_fp16 --precision_mode=force_fp32", "given twice"),
        (f"{FIXED} --input_shape=input0:5", "given twice"),
        (f"{FIXED} --input_shape_range=input0:[5~9]", "contradicts input_shape"),
        ("--input_shape=input0:1~4 --dynamic_batch_size=2,8", "a gear gives it [8]"),
        (f"{FIXED} --output_type=Neg0:FP16;Neg0:FP32", "both float16 and float32"),
        (f"{FIXED} --output_type=Neg0:FP16;FP32", "both float16 and float32"),
        (f"{FIXED} --json=graph.json", "--json contradicts --mode=0"),
        (f"{FIXED} {FIXED} --precision_mode=force_fp16 --precision_mode_v2=fp16", "success"),
        (f"{FIXED} --input_shape_range=input0:[1~9] --output_type=FP16;Neg0:FP32", "success"),
    ],
)
def test_flags_may_not_contradict_each_other(tmp_path, flags, words):
    onnx.save(negation("f4"), tmp_path / "m.onnx")
    result = atc(tmp_path / "m.onnx", tmp_path / "m", *flags.split())
    assert words in result.stdout and (result.returncode == 0) == (words == "success")


def test_a_builds_precision_replaces_the_sessions(tmp_path):
    builder = GraphBuilder("square")
    x = builder.create_input(index=0, name="x", data_type=DataType.DT_FLOAT, shape=[1])
    builder.set_graph_output(x * x, 0)
    offline_compile.build_initialize({"ge.exec.precision_mode": "force_fp16"})
    options = {"ge.exec.precision_mode": "force_fp32"}
    model = offline_compile.build_model(builder.build_and_reset(), options)
    offline_compile.save_model(str(tmp_path / "m"), model)
    offline_compile.build_finalize()
    assert run_om(tmp_path / "m.om", [np.float32([300])]) == [90000]
