"""Gives `hostcann compare` every tensor of a model, as ONNX Runtime computes it.

The arguments are the model, a file of inputs, and a file for the results. A tensor in those is a
name, a zero byte, a 64-bit size, and that many bytes of a .npy file.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

try:
    import numpy as np
    import onnx
    import onnxruntime
except ImportError as error:
    sys.exit(f"hostcann compare: {error}; run `{sys.executable} -m pip install onnx onnxruntime`")

_SIZE_BYTES = 8


def _read_tensors(data: bytes) -> Iterator[tuple[str, Any]]:
    at = 0
    while at < len(data):
        name_end = data.index(0, at)
        start = name_end + 1 + _SIZE_BYTES
        end = start + int.from_bytes(data[name_end + 1 : start], "little")
        yield data[at:name_end].decode(), np.load(io.BytesIO(data[start:end]))
        at = end


def _write_tensor(file: BinaryIO, name: str, array: Any) -> None:
    saved = io.BytesIO()
    np.save(saved, array)
    file.write(name.encode() + b"\0" + saved.tell().to_bytes(_SIZE_BYTES, "little"))
    file.write(saved.getbuffer())


def _expose_every_tensor(graph: onnx.GraphProto) -> None:
    exposed = {output.name for output in graph.output} | {""}
    computed = (name for node in graph.node if node.op_type != "Constant" for name in node.output)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in computed if name not in exposed)


def _as_declared(graph: onnx.GraphProto, given: dict[str, Any]) -> dict[str, Any]:
    """An .om file may take float16 where the model takes float32."""
    types = {port.name: port.type.tensor_type.elem_type for port in graph.input}
    return {
        name: x.astype(np.float32) if types.get(name) == onnx.TensorProto.FLOAT else x
        for name, x in given.items()
    }


def _compute(path: Path, inputs: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    model = onnx.load(path, load_external_data=False)
    _expose_every_tensor(model.graph)

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # a failure comes as an exception too
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(path.absolute().parent)
    )
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )

    plain = ["float", "float16", "double", "bool"]
    plain += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    types = {f"tensor({name})" for name in plain}
    names = [output.name for output in session.get_outputs() if output.type in types]
    return zip(names, session.run(names, _as_declared(model.graph, inputs)))


def main() -> None:
    model, inputs, results = map(Path, sys.argv[1:])
    try:
        tensors = _compute(model, dict(_read_tensors(inputs.read_bytes())))
        with results.open("wb") as file:
            for name, array in tensors:
                _write_tensor(file, name, array)
    except Exception as error:  # ONNX Runtime's own have no other base
        reason = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error))
        sys.exit(f"hostcann compare: {reason}")


if __name__ == "__main__":
    main()
