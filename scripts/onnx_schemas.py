"""Writes what the importer knows of each version of ONNX's operators, from the onnx package.

usage: onnx_schemas.py src/graph/onnx/schemas.inc, once set_env.sh has been sourced
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from onnx import defs

from hostcann.report.files import writing

OLDEST_OPSET = 7
# ONNX Runtime has these in every opset, and its optimiser writes the first into older models.
ALWAYS_KNOWN = {"LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"}
KINDS = {
    "FLOAT": "f",
    "FLOATS": "F",
    "INT": "i",
    "INTS": "I",
    "STRING": "s",
    "STRINGS": "s",
    "TENSOR": "t",
    "GRAPH": "g",
}


def _kind(attribute: Any) -> str:
    return KINDS.get(attribute.type.name, "x")


def _signature(schema: defs.OpSchema) -> str:
    """The members of an hc_onnx_schema that follow its name and opset."""
    attributes = sorted(schema.attributes.items())
    kinds = " ".join(f"{name}:{_kind(a)}" for name, a in attributes)
    # A missing graph is reported where it would be read.
    required = " ".join(name for name, a in attributes if a.required and _kind(a) != "g")
    most = "INT_MAX" if schema.max_input > 1000 else schema.max_input
    # The output count is part of the meaning if the last output is a list, or cannot be left out.
    optional = defs.OpSchema.FormalParameterOption.Optional
    counts_outputs = str(schema.outputs[-1].option != optional).lower()
    return f'{schema.min_input}, {most}, {counts_outputs}, "{kinds}", "{required}"'


def table() -> str:
    standard = [s for s in defs.get_all_schemas_with_history() if s.domain == ""]
    versions: dict[str, dict[int, str]] = {}
    for schema in sorted(standard, key=lambda s: (s.name, s.since_version)):
        known = versions.setdefault(schema.name, {})
        signature = _signature(schema)
        is_first_of_always_known = not known and schema.name in ALWAYS_KNOWN
        if schema.since_version <= OLDEST_OPSET or is_first_of_always_known:
            known[OLDEST_OPSET] = signature
        elif not known or known[max(known)] != signature:
            known[schema.since_version] = signature

    lines = [
        "/* Written by scripts/onnx_schemas.py. Sorted by name, and then by opset. */",
        f"enum {{ OLDEST_OPSET = {OLDEST_OPSET}, NEWEST_OPSET = {defs.onnx_opset_version()} }};",
        "static const hc_onnx_schema schemas[] = {",
        *(
            f'    {{"{name}", {opset}, {signature}}},'
            for name, known in versions.items()
            for opset, signature in known.items()
        ),
        "};",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    with writing(Path(sys.argv[1])) as file:
        file.write(table())
