"""Decoding and resizing a JPEG beside OpenCV, and decoding video beside FFmpeg."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, Callable

import cv2
import numpy as np

import acl
import assets
from acl import media
from processes import ask, header, ratio, row, running

WIDTH, HEIGHT, SIDE = 1920, 1080, 224
CLIP_FRAMES, LONG_FRAMES, ROUNDS = 150, 10_000, 11
STREAM_FORMATS = {"h264": 3, "hevc": 0}
TO_DEVICE = 1


def ok(result: Any) -> Any:
    *outputs, code = result if isinstance(result, tuple) else (result,)
    assert code == 0, acl.get_recent_err_msg()
    return outputs[0] if outputs else None


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-loglevel", "error", *map(str, words)], check=True)


def made(name: str, size: str, frames: int, *options: str) -> Path:
    """A moving test picture with the grain of a camera."""
    path = assets.FOLDER / name
    if not path.exists():
        source = f"testsrc2=size={size},noise=alls=8:allf=t"
        ffmpeg("-f", "lavfi", "-i", source, "-frames", frames, *options, path)
    return path


def nv12(size: int, width: int = 0, height: int = 0) -> int:
    desc = media.dvpp_create_pic_desc()
    ok(media.dvpp_set_pic_desc_data(desc, ok(media.dvpp_malloc(size))))
    fields = {"size": size, "width": width, "height": height}
    for name, value in {**fields, "width_stride": width, "height_stride": height}.items():
        ok(getattr(media, f"dvpp_set_pic_desc_{name}")(desc, value))
    return int(desc)


# ---- JPEG ----


def our_jpeg(data: bytes) -> Callable[[], object]:
    ok(acl.rt.set_device(0))
    channel, config = media.dvpp_create_channel_desc(), media.dvpp_create_resize_config()
    ok(media.dvpp_create_channel(channel))
    on_host, on_device = acl.util.bytes_to_ptr(data), ok(media.dvpp_malloc(len(data)))
    decoded = nv12(ok(media.dvpp_jpeg_predict_dec_size(on_host, len(data), 1)))
    resized = nv12(SIDE * SIDE * 3 // 2, SIDE, SIDE)

    def work() -> None:
        ok(acl.rt.memcpy(on_device, len(data), on_host, len(data), TO_DEVICE))
        ok(media.dvpp_jpeg_decode_async(channel, on_device, len(data), decoded, 0))
        ok(acl.rt.synchronize_stream(0))
        ok(media.dvpp_vpc_resize_async(channel, decoded, resized, config, 0))
        ok(acl.rt.synchronize_stream(0))

    return work


def opencv_jpeg(data: bytes) -> Callable[[], object]:
    def work() -> object:
        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        assert decoded is not None
        return cv2.resize(decoded, (SIDE, SIDE))

    return work


def serve_jpeg(contender: str, path: str) -> None:
    work = {"hostcann": our_jpeg, "opencv": opencv_jpeg}[contender](Path(path).read_bytes())
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(10):
            work()
        print((time.perf_counter() - start) * 100, flush=True)


def compare_jpeg(subsampling: str) -> None:
    options = "-pix_fmt", f"yuvj{subsampling}p", "-q", "3"
    path = made(f"picture-{subsampling}.jpg", f"{WIDTH}x{HEIGHT}", 1, *options)
    commands = [[sys.executable, __file__, name, str(path)] for name in ("hostcann", "opencv")]
    with running(commands) as pair:
        rounds = [[ask(process, "") for process in pair] for _ in range(16)]
    ours, peer = zip(*rounds[1:])
    medians = (f"{statistics.median(times):.2f}" for times in (ours, peer))
    row(f"A 1080p JPEG in {subsampling}, to 224x224", "OpenCV", *medians, ratio(ours, peer))


# ---- Video ----


def packets_of(path: Path) -> list[bytes]:
    import av

    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux() if packet.size]


def decode_video(codec: str, packets: list[bytes], frame_size: int) -> None:
    """As programs do it: each frame has buffers of its own, which its callback frees."""
    is_over = threading.Event()

    def serve() -> None:
        while not is_over.is_set():
            acl.rt.process_report(10)

    def on_frame(packet: int, picture: int, _: object) -> None:
        assert media.dvpp_get_pic_desc_ret_code(picture) == 0
        ok(media.dvpp_free(media.dvpp_get_stream_desc_data(packet)))
        ok(media.dvpp_free(media.dvpp_get_pic_desc_data(picture)))
        ok(media.dvpp_destroy_stream_desc(packet))
        ok(media.dvpp_destroy_pic_desc(picture))

    thread = threading.Thread(target=serve)
    thread.start()
    channel = media.vdec_create_channel_desc()
    ok(media.vdec_set_channel_desc_thread_id(channel, thread.ident))
    ok(media.vdec_set_channel_desc_callback(channel, on_frame))
    ok(media.vdec_set_channel_desc_entype(channel, STREAM_FORMATS[codec]))
    ok(media.vdec_create_channel(channel))

    for data in packets:
        packet, address = media.dvpp_create_stream_desc(), ok(media.dvpp_malloc(len(data)))
        ok(acl.rt.memcpy(address, len(data), acl.util.bytes_to_ptr(data), len(data), TO_DEVICE))
        ok(media.dvpp_set_stream_desc_data(packet, address))
        ok(media.dvpp_set_stream_desc_size(packet, len(data)))
        ok(media.vdec_send_frame(channel, packet, nv12(frame_size), 0, None))

    ok(media.vdec_destroy_channel(channel))
    ok(media.vdec_destroy_channel_desc(channel))
    is_over.set()
    thread.join()


def milliseconds(work: Callable[..., None], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def compare_video(codec: str) -> None:
    """FFmpeg's time to start is measured on one frame, and taken off."""
    options = "-b:v", "6M", "-preset", "veryfast", "-x265-params", "log-level=none"
    path = made(f"clip.{codec}", f"{WIDTH}x{HEIGHT}", CLIP_FRAMES, *options)
    packets = packets_of(path)
    times: dict[str, list[float]] = {"ours": [], "1": [], "0": []}
    decode_video(codec, packets, WIDTH * HEIGHT * 3 // 2)  # to warm up
    for _ in range(ROUNDS):
        times["ours"].append(
            milliseconds(decode_video, codec, packets, WIDTH * HEIGHT * 3 // 2) / CLIP_FRAMES
        )
        for threads in "10":
            source = "-threads", threads, "-probesize", "32", "-i", path, "-pix_fmt", "nv12"
            one, whole = (
                milliseconds(ffmpeg, *source, "-frames", count, "-f", "null", "-")
                for count in (1, CLIP_FRAMES)
            )
            times[threads].append((whole - one) / (CLIP_FRAMES - 1))

    for threads, peer in ("1", "FFmpeg, one thread"), ("0", "FFmpeg, a frame on each core"):
        medians = (f"{statistics.median(times[name]):.2f}" for name in ("ours", threads))
        row(
            f"A 1080p frame of {codec}, to NV12",
            peer,
            *medians,
            ratio(times["ours"], times[threads]),
        )


def resident_mebibytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def measure_growth() -> None:
    clip = packets_of(made("small.h264", "320x240", 100))
    header("Frames decoded", "Resident, MiB")
    for frames in LONG_FRAMES // 10, LONG_FRAMES:
        decode_video("h264", clip * (frames // len(clip)), 320 * 240 * 3 // 2)
        row(f"{frames:,}", f"{resident_mebibytes():.1f}")


def main() -> None:
    assets.FOLDER.mkdir(parents=True, exist_ok=True)
    ok(acl.rt.set_device(0))
    measure_growth()
    header("Work", "Peer", "Ours, ms", "Peer, ms", "Ratio (quartiles)")
    for subsampling in "420", "444":
        compare_jpeg(subsampling)
    for codec in STREAM_FORMATS:
        compare_video(codec)


if __name__ == "__main__":
    serve_jpeg(sys.argv[1], sys.argv[2])
