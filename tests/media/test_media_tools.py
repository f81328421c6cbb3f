"""What the checker, the profiler and fault injection make of media tasks, and boards."""

import os
import subprocess
import sys
import textwrap

import pytest

from support.checking import check
from support.harness import ROOT, output_of

pytestmark = pytest.mark.plain_build
PRELUDE = f"""
import ctypes, sys
sys.path.append({str(ROOT / "tests")!r})
from support.media import *
ok(acl.rt.set_device(0))
channel = media.dvpp_create_channel_desc()
ok(media.dvpp_create_channel(channel))
first, second = ok(acl.rt.create_stream()), ok(acl.rt.create_stream())
source, target = Picture(NV12, 64, 64, (128, 16)), Picture(NV12, 64, 64)
file = on_device(saved(scene(64, 64), "JPEG"))

def paste(left, stream):
    areas = (media.dvpp_create_roi_config(x, x + 31, 0, 63) for x in (0, left))
    return media.dvpp_vpc_crop_and_paste_async(channel, source.desc, target.desc, *areas, stream)
"""


def script(source):
    return PRELUDE + textwrap.dedent(source)


def test_the_checker_knows_each_tasks_own_bytes():
    run = check(
        sys.executable,
        "-c",
        script("""
        ok(paste(0, first))
        ok(paste(32, second))  # beside it, and so no race
        ok(acl.rt.synchronize_device())
        ok(media.dvpp_jpeg_decode_async(channel, *file, source.desc, first))
        ok(paste(0, second))
        ok(acl.rt.synchronize_device())
    """),
    )
    (race,) = run.bugs
    assert race["kind"] == "race", run.report
    assert "acldvppJpegDecodeAsync" in run.report and "acldvppVpcCropAndPasteAsync" in run.report


def test_video_is_clean_under_the_checker():
    run = check(
        sys.executable,
        "-c",
        script("""
        def on_frame(packet, desc, picture):
            picture.read()
            ok(acl.rt.free(media.dvpp_get_stream_desc_data(packet)))
        with report_thread() as thread:
            desc = video_desc("vdec", thread_id=thread, entype=H264_HIGH, callback=on_frame)
            ok(media.vdec_create_channel(desc))
            pictures = [Picture(NV12, 96, 64) for _ in range(12)]
            for data, picture in zip(packets_of(H264_HIGH), pictures):
                ok(media.vdec_send_frame(desc, packet_desc(data), picture.desc, 0, picture))
            ok(media.vdec_destroy_channel(desc))
            for picture in pictures:
                ok(acl.rt.free(picture.address))
        print("done")
    """),
    )
    assert (run.output, run.bugs) == ("done\n", []), run.report


def test_a_fault_can_strike_a_media_task():
    source = script("print(paste(0, first), acl.rt.synchronize_stream(first))")
    assert output_of(source, HOSTCANN_FAULT="kernel@acldvppVpc:1") == ["0 507015"]


def test_the_profiler_lists_media_tasks(tmp_path):
    (tmp_path / "app.py").write_text(script("ok(paste(0, first)); ok(acl.rt.synchronize_device())"))
    command = ["msprof", f"--output={tmp_path}", sys.executable, tmp_path / "app.py"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ)
    (table,) = tmp_path.rglob("task_time*.csv")
    assert "acldvppVpcCropAndPasteAsync" in table.read_text()


def test_on_a_board_host_code_touches_device_memory_in_order():
    run = check(
        sys.executable,
        "-c",
        script("""
        print(ok(acl.rt.get_run_mode()))
        data = bytes([7]) * source.size
        ok(acl.rt.memcpy(source.address, source.size, *on_host(data), 3))  # "device to device"
        ctypes.memset(source.address, 9, 1)
        ok(paste(0, first))
        ok(acl.rt.synchronize_stream(first))
        print(*acl.util.ptr_to_bytes(target.address, 2), flush=True)
        ok(paste(0, first))
        acl.util.ptr_to_bytes(target.address, 2)
        ok(acl.rt.synchronize_stream(first))
    """),
        HOSTCANN_RUN_MODE="device",
    )
    assert run.output.splitlines() == ["0", "9 7"], run.report
    assert [bug["kind"] for bug in run.bugs] == ["host-race"], run.report
    assert "reads byte 0 of device memory" in run.report
