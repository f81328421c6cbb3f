"""Version 1's video decoder and encoder, against FFmpeg."""

import contextlib
import re
import threading
from pathlib import Path

import numpy as np
import pytest

import acl
from acl import media
from support.harness import download, fails, ok, output_of
from support.media import (
    H264_BASELINE,
    H264_HIGH,
    H265,
    INVALID,
    NV12,
    NV21,
    Picture,
    assert_close,
    ffmpeg_frames,
    packet_desc,
    packets_of,
    planes_of,
    report_thread,
    video_desc,
)

CODECS = [H264_HIGH, H265]


class Decoder:
    def __init__(self, thread, codec, **fields):
        self.results, self.threads = [], set()
        self.desc = video_desc(
            "vdec", thread_id=thread, entype=codec, callback=self.on_frame, **fields
        )
        ok(media.vdec_create_channel(self.desc))

    def on_frame(self, packet, desc, picture):
        self.threads.add(threading.get_ident())
        has_failed = media.dvpp_get_pic_desc_ret_code(desc)
        self.results.append(acl.get_recent_err_msg() if has_failed else picture)
        ok(acl.rt.free(media.dvpp_get_stream_desc_data(packet)))
        ok(media.dvpp_destroy_stream_desc(packet))

    def send(self, packets, make=lambda: Picture(NV12, 96, 64)):
        pictures = [make() for _ in packets]
        for data, picture in zip(packets, pictures):
            ok(media.vdec_send_frame(self.desc, packet_desc(data), picture.desc, 0, picture))
        return pictures

    def end(self):
        ok(media.vdec_send_frame(self.desc, packet_desc(None), 0, 0, None))

    def close(self):
        ok(media.vdec_destroy_channel(self.desc))
        ok(media.vdec_destroy_channel_desc(self.desc))


@contextlib.contextmanager
def decoding(codec, **fields):
    with report_thread() as thread, contextlib.closing(Decoder(thread, codec, **fields)) as decoder:
        yield decoder
    assert decoder.threads <= {thread}


def assert_frames(pictures, frames):
    assert len(pictures) == len(frames) > 0
    for picture, frame in zip(pictures, frames):
        assert_close(picture.read(), planes_of(frame), 0)


@pytest.mark.parametrize("codec", CODECS)
def test_frames_are_ffmpegs_in_display_order_for_stream_after_stream(codec):
    with decoding(codec) as decoder:
        for size in (96, 64), (150, 90):
            packets = packets_of(codec, *size)
            pictures = decoder.send(packets, lambda size=size: Picture(NV12, *size))
            decoder.end()
            assert decoder.results[-len(packets) :] == pictures
            assert_frames(pictures, ffmpeg_frames(codec, packets))


def test_the_channels_format_completes_bare_pictures_and_destroying_it_ends_the_stream():
    def bare():
        return Picture(NV21, 150, 90).describe(
            format=NV12, width=0, height=0, width_stride=0, height_stride=0
        )

    packets = packets_of(H264_HIGH, 150, 90)
    with decoding(H264_HIGH, out_pic_format=NV21) as decoder:
        pictures = decoder.send(packets, bare)
    assert_frames(decoder.results, ffmpeg_frames(H264_HIGH, packets))
    assert media.dvpp_get_pic_desc_width_stride(pictures[-1].desc) == 160


def test_a_program_with_one_thread_can_send_more_than_the_channel_holds():
    packets = packets_of(H264_HIGH) * 8
    with contextlib.closing(Decoder(threading.get_ident(), H264_HIGH)) as decoder:
        pictures = decoder.send(packets)
        assert len(decoder.results) >= len(packets) - 64
    assert decoder.results == pictures


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("damage", ["noise", "header only", "no start code"])
def test_a_damaged_frame_fails_alone(codec, b_frames, damage):
    packets = packets_of(codec, b_frames=b_frames)
    sent, last = list(packets), 5  # the last before a key frame, so none refers to it
    noise = np.random.default_rng(1).integers(128, 256, 200, np.uint8).tobytes()
    sent[last] = {
        "noise": sent[last][:5] + noise,
        "header only": sent[last][:5],
        "no start code": noise,
    }[damage]

    with decoding(codec) as decoder:
        decoder.send(sent)
    assert [i for i, result in enumerate(decoder.results) if isinstance(result, str)] == [last]
    assert re.search("damaged|holds no frame", decoder.results.pop(last))
    assert_frames(decoder.results, ffmpeg_frames(codec, packets[:last] + packets[last + 1 :]))


@pytest.mark.parametrize("codec", CODECS)
def test_any_damage_gives_one_callback_for_each_packet(codec):
    random, packets = np.random.default_rng(codec), packets_of(codec)
    with decoding(codec) as decoder:
        for _ in range(10):
            damaged = [bytearray(packet) for packet in packets]
            for data in damaged:
                data[random.integers(len(data))] ^= 1 << int(random.integers(8))
            for picture in decoder.send([bytes(data) for data in damaged]):
                picture.read()
        decoder.end()
        pictures = decoder.send(packets)
    assert len(decoder.results) == 11 * len(packets)
    assert_frames(pictures, ffmpeg_frames(codec, packets))


@pytest.mark.parametrize(
    ("make_packets", "size", "words"),
    [
        (lambda: [b"".join(packets_of(H264_HIGH))], 9216, "holds 12 frames"),
        (lambda: packets_of(H264_HIGH)[:1], 9000, "needs 9216"),
        (lambda: packets_of(H264_HIGH, count=1, pixels="yuv420p10le"), 9216, "10 bits"),
        (lambda: packets_of(H264_HIGH, 4112, 64, count=1), 9216, "over 4096"),
        (lambda: packets_of(H265)[:1], 9216, "holds no frame of H.264"),
    ],
)
def test_a_frame_that_cannot_be_given_says_why(make_packets, size, words):
    with decoding(H264_HIGH) as decoder:
        decoder.send(make_packets(), lambda: Picture(NV12, 96, 64).describe(size=size))
    assert len(decoder.results) == 1 and words in decoder.results[0]


def test_mistakes_with_channels_are_explained():
    fails(media.vdec_create_channel(video_desc("vdec", callback=print)), INVALID, "thread")
    with decoding(H265, channel_id=7) as decoder:
        twin = video_desc("vdec", thread_id=1, callback=print, channel_id=7)
        fails(media.vdec_create_channel(twin), INVALID, "channel 7 is in use")
        fails(
            media.vdec_send_frame(twin, packet_desc(None), 0, 0, None),
            INVALID,
            "has not been created",
        )
        picture = Picture(NV12, 100, 64).describe(width_stride=100)
        result = media.vdec_send_frame(decoder.desc, packet_desc(b"x"), picture.desc, 0, None)
        fails(result, INVALID, "should be 112")
    odd = video_desc("venc", thread_id=1, callback=print, pic_width=97, pic_height=64)
    fails(media.venc_create_channel(odd), INVALID, "97x64")


@pytest.mark.plain_build
def test_a_thread_that_never_takes_its_callbacks_is_reported():
    decoder = Decoder(1, H264_HIGH)
    decoder.send(packets_of(H264_HIGH)[:1])
    assert media.vdec_destroy_channel(decoder.desc) != 0
    assert "has not called aclrtProcessReport" in acl.get_recent_err_msg()


def test_without_libavcodec_a_channel_names_the_package(tmp_path):
    with decoding(H265):
        loaded = re.findall(r"/(libavcodec\.so\.\d+)", Path("/proc/self/maps").read_text())[0]
    (tmp_path / loaded).write_text("not a library")
    script = """
        import acl
        acl.rt.set_device(0)
        desc = acl.media.vdec_create_channel_desc()
        acl.media.vdec_set_channel_desc_thread_id(desc, 1)
        acl.media.vdec_set_channel_desc_callback(desc, print)
        print(acl.media.vdec_create_channel(desc), acl.get_recent_err_msg())
    """
    (line,) = output_of(script, LD_LIBRARY_PATH=str(tmp_path))
    assert line.startswith("207000") and f"package libavcodec{loaded.rpartition('.')[2]}" in line


@pytest.mark.parametrize("codec", [H265, H264_BASELINE, H264_HIGH])
@pytest.mark.parametrize("rate_mode", [1, 2])
def test_ffmpeg_decodes_what_was_encoded(codec, rate_mode):
    frames = [
        planes_of(frame) for frame in ffmpeg_frames(H264_HIGH, packets_of(H264_HIGH, 150, 90))
    ]
    packets, config = [], media.venc_create_frame_config()

    def on_packet(picture, packet, number):
        assert number == len(packets) and media.dvpp_get_stream_desc_ret_code(packet) == 0
        size = media.dvpp_get_stream_desc_size(packet)
        packets.append(download(media.dvpp_get_stream_desc_data(packet), size, np.uint8).tobytes())

    with report_thread() as thread:
        settings = {
            "pic_width": 150,
            "pic_height": 90,
            "key_frame_interval": 5,
            "rc_mode": rate_mode,
        }
        desc = video_desc("venc", thread_id=thread, entype=codec, callback=on_packet, **settings)
        ok(media.venc_create_channel(desc))
        for number, planes in enumerate(frames):
            picture = Picture(NV21, 150, 90).fill(planes)
            ok(media.venc_set_frame_config_force_i_frame(config, number == 7))
            ok(media.venc_send_frame(desc, picture.desc, 0, config, number))
            ok(acl.rt.free(picture.address))
        fails(
            media.venc_send_frame(desc, Picture(NV12, 96, 64).desc, 0, config, 0),
            INVALID,
            "encodes 150x90",
        )
        ok(media.venc_set_frame_config_eos(config, 1))
        ok(media.venc_send_frame(desc, 0, 0, config, None))
        ok(media.venc_destroy_channel(desc))

    decoded = ffmpeg_frames(codec, packets)
    assert len(decoded) == len(frames)
    assert [i for i, frame in enumerate(decoded) if frame.key_frame] == [0, 5, 7]
    for frame, planes in zip(decoded, frames):
        assert all(np.abs(a.astype(int) - b).mean() < 4 for a, b in zip(planes_of(frame), planes))
