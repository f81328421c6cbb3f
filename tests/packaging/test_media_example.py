"""examples/classify_jpeg.c gives the label that ONNX Runtime does for Pillow's pixels."""

import subprocess

import numpy as np
import pytest
from PIL import Image

from support.harness import ROOT, Net, convert, reference
from support.manual import HOME, shell
from support.media import scene

pytestmark = pytest.mark.plain_build


def test_a_jpeg_gets_its_label(tmp_path):
    net = Net()
    blocks = net.AveragePool(net.input(1, 3, 32, 32), kernel_shape=[8, 8], strides=[8, 8])
    model = net.model(net.MatMul(net.Flatten(blocks), net.normal(48, 10)))
    path = convert(model, tmp_path, f"--insert_op_conf={ROOT}/examples/classify_jpeg.cfg")
    (tmp_path / "labels.txt").write_text("".join(f"class {i}\r\n" for i in range(10)))
    shell(
        'cc -Wall -Werror "$1" -I"$2/include" -L"$2/lib64" -lascendcl -lacl_dvpp',
        ROOT / "examples/classify_jpeg.c",
        HOME,
        cwd=tmp_path,
    )

    labels = set()
    for seed in range(4):
        Image.fromarray(scene(301, 201, seed)).save(tmp_path / "picture.jpg")
        rgb = np.asarray(Image.open(tmp_path / "picture.jpg").resize((32, 32), Image.BILINEAR))
        x = np.float32((rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
        best = reference(model, [x.transpose(2, 0, 1)[None]])[0].argmax()
        command = ["./a.out", path, "labels.txt", "picture.jpg"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{best} class {best}\n"
        labels.add(best)
    assert len(labels) > 1
