"""Pictures in device memory, and the files and streams that tests decode."""

import contextlib
import functools
import io
import threading

import av
import numpy as np
from PIL import Image

import acl
from acl import media
from support.harness import download, ok, upload

GREY, NV12, NV21, NV16, NV24, YUYV, YUV444, RGB, BGR, RGBA = 0, 1, 2, 3, 5, 7, 11, 12, 13, 16
H265, H264_BASELINE, H264_HIGH = 0, 1, 3
INVALID = 100000
GUARD = 0xA5

# Chroma's factors across and down, for the formats with a plane of pairs.
SEMIPLANAR = {1: (2, 2), 2: (2, 2), 3: (2, 1), 4: (2, 1), 5: (1, 1), 6: (1, 1)}
SEMIPLANAR |= {1000: (1, 2), 1001: (1, 2)}
V_FIRST = {2, 4, 6, 1001}
# The bytes of the others, in order.
PACKED = {0: "Y", 7: "YUYV", 8: "UYVY", 9: "YVYU", 10: "VYUY", 11: "YUV", 12: "RGB", 13: "BGR"}
PACKED |= {14: "ARGB", 15: "ABGR", 16: "RGBA", 17: "BGRA"}
FORMATS = sorted([*SEMIPLANAR, *PACKED])


def up(value, multiple):
    return -(-value // multiple) * multiple


def pixel_bytes(form):
    order = PACKED.get(form, "Y")
    return 2 if order.count("Y") == 2 else len(order)


def is_rgb(form):
    return "R" in PACKED.get(form, "")


class Picture:
    """A buffer that starts full of guard bytes, with more of them after it, and its description."""

    def __init__(self, form, width, height, align=(16, 2), desc=None):
        self.form, self.width, self.height = form, width, height
        self.stride, self.rows = up(width, align[0]) * pixel_bytes(form), up(height, align[1])
        self.size = self.stride * self.rows
        if form in SEMIPLANAR:
            self.size += 2 * self.size // np.prod(SEMIPLANAR[form]).item()
        self.host = np.full(self.size + 64, GUARD, np.uint8)
        self.address = upload(self.host)
        self.desc = desc or media.dvpp_create_pic_desc()
        self.describe(data=self.address, size=self.size, format=form, width=width, height=height)
        self.describe(width_stride=self.stride, height_stride=self.rows)

    def describe(self, **fields):
        for name, value in fields.items():
            ok(getattr(media, f"dvpp_set_pic_desc_{name}")(self.desc, value))
        return self

    def views(self, data):
        """Of each component, in the order Y, U, V or R, G, B, A."""
        first = data[: self.stride * self.rows].reshape(self.rows, -1)[: self.height]
        if self.form in SEMIPLANAR:
            across, down = SEMIPLANAR[self.form]
            pairs = data[self.stride * self.rows : self.size].reshape(self.rows // down, -1, 2)
            pairs = pairs[: -(-self.height // down), : -(-self.width // across)]
            u = int(self.form in V_FIRST)
            return [first[:, : self.width], pairs[..., u], pairs[..., 1 - u]]

        order, found = PACKED[self.form], []
        for name in (letter for letter in "YUVRGBA" if letter in order):
            step = len(order) // order.count(name)
            count = -(-self.width * pixel_bytes(self.form) // step)
            found.append(first[:, order.index(name) :: step][:, :count])
        return found

    def fill(self, planes):
        for view, plane in zip(self.views(self.host), planes):
            view[...] = plane
        source = acl.util.numpy_to_ptr(self.host)
        ok(acl.rt.memcpy(self.address, self.size, source, self.size, 1))
        return self

    def randomise(self, random):
        return self.fill([random.integers(0, 256, view.shape) for view in self.views(self.host)])

    @property
    def planes(self):
        """As it was filled."""
        return self.views(self.host)

    def read(self):
        """Gives the components, and checks that nothing else has been written."""
        data = download(self.address, self.host.shape, np.uint8)
        planes = [view.copy() for view in self.views(data)]
        for view in self.views(data):
            view[...] = GUARD
        assert (data == GUARD).all(), f"byte {np.argmax(data != GUARD)} was written"
        return planes


def assert_close(actual, expected, bound):
    assert [a.shape for a in actual] == [e.shape for e in expected]
    for a, e in zip(actual, expected):
        assert np.abs(a.astype(int) - e).max() <= bound


def scene(width, height, seed=0):
    """RGB with smooth colours and sharp detail, as in a photograph."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(40, 216, (3, 4, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.BICUBIC), int)
    return np.uint8(np.clip(smooth + random.integers(-12, 13, (height, width, 1)), 0, 255))


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def on_device(data):
    return upload(np.frombuffer(data, np.uint8)), len(data)


def on_host(data):
    return acl.util.bytes_to_ptr(data), len(data)


@contextlib.contextmanager
def image_channel():
    channel = media.dvpp_create_channel_desc()
    ok(media.dvpp_create_channel(channel))
    yield channel
    ok(media.dvpp_destroy_channel(channel))
    ok(media.dvpp_destroy_channel_desc(channel))


def finish(code):
    """The first failure of a call, or of the task that it queued on the default stream."""
    return code or acl.rt.synchronize_stream(0)


# ---- Video ----


def codec_name(stream_format):
    return "hevc" if stream_format == H265 else "h264"


@functools.cache
def packets_of(stream_format, width=96, height=64, count=12, b_frames=2, pixels="yuv420p"):
    encoder = av.CodecContext.create("libx265" if stream_format == H265 else "libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, pixels
    settings = f"bframes={b_frames}:b-adapt=0:keyint=6:open-gop=0:scenecut=0"
    encoder.options = {"x264-params": settings, "x265-params": f"{settings}:log-level=none"}
    wide, packets = scene(width + 2 * count, height), []
    for i in range(count):
        frame = av.VideoFrame.from_ndarray(wide[:, 2 * i : 2 * i + width].copy(), "rgb24")
        frame.pts = i
        packets += encoder.encode(frame)
    return [bytes(packet) for packet in [*packets, *encoder.encode(None)]]


def ffmpeg_frames(stream_format, packets):
    decoder = av.CodecContext.create(codec_name(stream_format), "r")
    decoder.thread_count = 1
    frames = [frame for packet in packets for frame in decoder.decode(av.Packet(packet))]
    return [*frames, *decoder.decode(None)]


def planes_of(frame):
    rows = (np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in frame.planes)
    return [data[:, : plane.width] for data, plane in zip(rows, frame.planes)]


@contextlib.contextmanager
def report_thread():
    context, is_over = ok(acl.rt.get_context()), threading.Event()

    def serve():
        ok(acl.rt.set_context(context))
        while not is_over.is_set():
            acl.rt.process_report(20)

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield thread.ident
    finally:
        is_over.set()
        thread.join()


def video_desc(kind, **fields):
    desc = getattr(media, f"{kind}_create_channel_desc")()
    for name, value in fields.items():
        ok(getattr(media, f"{kind}_set_channel_desc_{name}")(desc, value))
    return desc


def packet_desc(data):
    """With no data, it ends the stream."""
    desc = media.dvpp_create_stream_desc()
    if data is None:
        ok(media.dvpp_set_stream_desc_eos(desc, 1))
    else:
        address, size = on_device(data)
        ok(media.dvpp_set_stream_desc_data(desc, address))
        ok(media.dvpp_set_stream_desc_size(desc, size))
    return desc
