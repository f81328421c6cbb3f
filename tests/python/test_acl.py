"""The Python bindings. The behaviour behind them is tested in C."""

import json
import os

import numpy as np
import pytest

import acl
from support.harness import TO_DEVICE, download, fails, ok, run_script, upload


def test_conventions():
    assert acl.get_soc_name() == "Ascend910B3"
    assert acl.rt.get_device_count() == (8, 0)
    assert acl.get_version() == (1, 15, 0, 0)
    assert ok(acl.sys_get_cann_version(0))["version"] == ok(acl.sys_get_version_str("runtime"))
    assert acl.get_cann_attribute_list() == ([0, 1, 2], 3, 0)
    assert acl.rt.malloc(0, 0) == (0, 100000)
    pointer = upload(np.arange(4, dtype=np.float32))
    assert ok(acl.rt.pointer_get_attributes(pointer))["location"] == {"id": 0, "type": 1}
    assert ok(acl.rt.get_mem_usage_info(0))[0]["curMemSize"] >= 16
    assert ok(acl.rt.get_error_verbose(0))["errorType"] == 0
    assert ok(acl.rt.device_get_uuid(0)) != ok(acl.rt.device_get_uuid(1))
    ok(acl.rt.set_stream_attribute(0, 3, 77))
    assert acl.rt.get_stream_attribute(0, 3) == (77, 0)
    ok(acl.rt.free(pointer))
    with pytest.raises(TypeError, match="takes 2 arguments"):
        acl.rt.malloc(1)


def test_addresses():
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    data = values.tobytes()
    address = acl.util.bytes_to_ptr(data)
    assert acl.util.ptr_to_bytes(address, len(data)) == data
    np.testing.assert_array_equal(acl.util.ptr_to_numpy(address, (2, 3), 11), values)
    with pytest.raises(ValueError, match="contiguous"):
        acl.util.numpy_to_ptr(values.T)
    with pytest.raises(ValueError, match="address 0"):
        acl.util.ptr_to_bytes(0, 4)


def test_tensor_descriptions():
    desc = acl.create_tensor_desc(1, [2, 5], 2)
    assert (acl.get_tensor_desc_size(desc), acl.get_tensor_desc_dim_v2(desc, 1)) == (20, (5, 0))
    acl.set_tensor_desc_name(desc, "名前")
    assert acl.get_tensor_desc_name(desc) == "名前"
    ok(acl.set_tensor_shape_range(desc, [[1, 2], [3, 9]]))
    assert ok(acl.get_tensor_desc_dim_range(desc, 1)) == [3, 9]
    acl.destroy_tensor_desc(desc)
    fails(acl.get_tensor_desc_dim_v2(desc, 0), 107017, "tensor description")


def test_callbacks_run_while_the_caller_blocks():
    stream, context = ok(acl.rt.create_stream()), ok(acl.rt.get_context())
    seen, running = [], [True]

    def serve(arguments):
        acl.rt.set_context(arguments[0])
        while running:
            acl.rt.process_report(10)

    thread = ok(acl.util.start_thread(serve, [context]))
    ok(acl.rt.subscribe_report(thread, stream))
    ok(acl.rt.launch_callback(seen.append, ["subscribed"], 1, stream))
    ok(acl.rt.launch_host_func(stream, seen.append, "host"))
    ok(acl.rt.synchronize_stream(stream))
    assert seen == [["subscribed"], "host"]
    running.clear()
    ok(acl.rt.unsubscribe_report(thread, stream))
    ok(acl.util.stop_thread(thread))


def test_capture_and_its_json(tmp_path):
    stream, side = ok(acl.rt.create_stream()), ok(acl.rt.create_stream())
    event, pointer, seen = ok(acl.rt.create_event()), upload(np.zeros(8, np.uint8)), []
    ok(acl.mdl.ri_capture_begin(stream, 0))
    ok(acl.rt.record_event(event, stream) or acl.rt.stream_wait_event(side, event))
    ok(acl.rt.memset_async(pointer + 2, 6, 1, 5, side))
    ok(acl.rt.record_event(event, side) or acl.rt.stream_wait_event(stream, event))
    ok(acl.rt.launch_host_func(stream, seen.append, "replayed"))
    graph = ok(acl.mdl.ri_capture_end(stream))
    ok(acl.mdl.ri_destroy_register_callback(graph, seen.append, "destroyed"))
    ok(acl.mdl.ri_debug_json_print(graph, tmp_path / "graph.json", 0))
    for _ in range(2):
        ok(acl.mdl.ri_execute_async(graph, stream))
    ok(acl.rt.synchronize_stream(stream) or acl.mdl.ri_destroy(graph))
    assert seen == ["replayed", "replayed", "destroyed"]

    steps = json.loads((tmp_path / "graph.json").read_text())["steps"]
    assert [step["stream"] for step in steps] == [0, 1, 1, 1, 0, 0]
    assert steps[3]["record"] == steps[4]["wait"]
    (access,) = steps[2]["tasks"][0]["accesses"]
    assert (access["offset"], access["bytes"], access["writes"]) == (2, 5, True)


def test_batch_copies():
    source, pointer = np.arange(4, dtype=np.uint8), upload(np.zeros(4, np.uint8))
    start = acl.util.numpy_to_ptr(source)
    attrs = [{"dstLoc": {"type": 1}, "srcLoc": {"type": 0}}]
    ok(acl.rt.memcpy_batch([pointer, pointer + 2], [2, 2], [start + 2, start], [2, 2], attrs, [0]))
    assert download(pointer, 4, np.uint8).tolist() == [2, 3, 0, 1]
    fails(acl.rt.memcpy(pointer, 4, start, 5, TO_DEVICE), 100000, "do not fit")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"{}", 0),
        (b"", 0),
        (b'\xef\xbb\xbf{\r\n"dump": {}}\r\n', 0),
        ("{}".encode("utf-16"), 0),
        (b"{,}", 100006),
        (b"[]", 100006),
    ],
)
def test_config_files(content, code, tmp_path):
    (tmp_path / "acl.json").write_bytes(content)
    assert acl.init(tmp_path / "acl.json") == code
    assert (acl.finalize() == 0) == (code == 0)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"HOSTCANN_DEVICES": "3", "HOSTCANN_SOC": "Ascend310P3"}, "3 Ascend310P3 0"),
        ({"ASCEND_RT_VISIBLE_DEVICES": "5,2"}, "2 Ascend910B3 5"),
        ({"ASCEND_RT_VISIBLE_DEVICES": "4,99,1"}, "1 Ascend910B3 4"),
        ({"HOSTCANN_MEMORY": "lots"}, 'HOSTCANN_MEMORY is "lots", but must be a size'),
        ({"HOSTCANN_THREADS": "0"}, 'HOSTCANN_THREADS is "0"'),
        ({"ASCEND_GLOBAL_LOG_LEVEL": "2"}, "<module>: 100% sure"),
    ],
)
def test_settings(settings, expected):
    script = """
        import acl
        acl.app_log(1, "too quiet")
        acl.app_log(2, "100% sure")
        if acl.init():
            print(acl.get_recent_err_msg())
        print(acl.rt.get_device_count()[0], acl.get_soc_name(), acl.rt.get_device_info(0, 402)[0])
    """
    result = run_script(script, env={**os.environ, **settings})
    assert expected in result.stdout + result.stderr and "too quiet" not in result.stderr


def test_exit_with_work_still_queued_is_clean():
    script = """
        import acl
        acl.rt.set_device(0)
        size = 1 << 24
        memory, _ = acl.rt.malloc(size, 0)
        for _ in range(4):
            stream, _ = acl.rt.create_stream()
            for _ in range(2000):
                acl.rt.memset_async(memory, size, 0, size, stream)
                acl.rt.launch_host_func(stream, id, None)
        acl.rt.value_wait(memory, 1, 1, 0)
        raise SystemExit(7)
    """
    result = run_script(script)
    assert (result.returncode, result.stderr) == (7, "")


def test_half_precision_converts_as_numpy_does():
    halves = np.arange(0, 1 << 16, 7, np.uint16)
    floats = halves.view(np.float16).astype(np.float32)
    np.testing.assert_array_equal([acl.float16_to_float(int(h)) for h in halves], floats)
    finite = floats[np.isfinite(floats)]
    with np.errstate(over="ignore"):
        values = np.concatenate([finite * np.float32(1 + 2.0**-11), finite * np.float32(1.37)])
        expected = values.astype(np.float16).view(np.uint16)
    np.testing.assert_array_equal([acl.float_to_float16(float(x)) for x in values], expected)
