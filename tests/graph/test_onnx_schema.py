"""Our schema of ONNX names the same fields as the onnx package does."""

import subprocess

import onnx
from google.protobuf import descriptor_pb2

from support.harness import ROOT

FIELD = descriptor_pb2.FieldDescriptorProto
SAME_ON_THE_WIRE = {(FIELD.TYPE_INT32, FIELD.TYPE_ENUM), (FIELD.TYPE_BYTES, FIELD.TYPE_MESSAGE)}


def fields(messages, prefix=""):
    for message in messages:
        yield from ((f"{prefix}{message.name}.{field.name}", field) for field in message.field)
        yield from fields(message.nested_type, f"{prefix}{message.name}.")


def test_fields_match(tmp_path):
    folder = ROOT / "src" / "graph" / "onnx"
    command = ["protoc-c", f"-I{folder}", f"-o{tmp_path / 'schema'}", "onnx.proto"]
    subprocess.run(command, check=True)
    ours = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "schema").read_bytes()).file[0]
    theirs = descriptor_pb2.FileDescriptorProto()
    onnx.ModelProto.DESCRIPTOR.file.CopyToProto(theirs)
    expected = dict(fields(theirs.message_type))
    checked = dict(fields(ours.message_type))
    assert len(checked) > 40
    for name, field in checked.items():
        other = expected[name]
        assert (field.number, field.label) == (other.number, other.label), name
        assert field.type == other.type or (field.type, other.type) in SAME_ON_THE_WIRE, name
