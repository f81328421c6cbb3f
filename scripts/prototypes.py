"""Writes what Python's bindings know of the C headers. The build runs this.

The result is JSON with the keys "functions", "structs" and "enumerators". A type in it is null for
void, the name of a ctypes type, or an object with the key "struct", "array" or "pointer".
hostcann/_native.py reads it.
"""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from headers import Entry, Headers

from hostcann.report.files import writing

ROOT = Path(__file__).resolve().parents[1]
# What our own Python calls besides the public interface, by its header under src/.
_REPORT = "tools/report/report.h"
PRIVATE = {
    "base/status.h": ["hc_message"],
    _REPORT: re.findall(r"^\w+ (hc_\w+)\(", (ROOT / "src" / _REPORT).read_text(), re.MULTILINE),
    "tools/child.h": ["hc_child_run"],
    "tools/cost.h": ["hc_peak_operations", "hc_peak_bandwidth"],
    "tools/service/service.h": ["hc_service_flush"],
}
# DWARF's encodings of a base type.
BOOLEAN, FLOAT, UNSIGNED, UNSIGNED_CHAR = 2, 4, 7, 8
QUALIFIERS = ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")


def strip(kind: Entry | None) -> tuple[Entry | None, str, bool]:
    """The type behind any typedefs and qualifiers, the innermost name, and whether it is const."""
    name, is_const = "", False
    while kind and kind.tag in QUALIFIERS:
        name = kind.name or name
        is_const = is_const or kind.tag == "const_type"
        kind = kind.type
    if kind and not name:  # a struct that is known only by its tag
        name = kind.name
    return kind, name, is_const


def base_type(kind: Entry) -> str:
    encoding, bits = kind.number("encoding"), 8 * kind.number("byte_size")
    if kind.name == "char":
        return "c_char"
    if encoding == BOOLEAN:
        return "c_bool"
    if encoding == FLOAT:
        return {32: "c_float", 64: "c_double"}[bits]
    return f"c_uint{bits}" if encoding in (UNSIGNED, UNSIGNED_CHAR) else f"c_int{bits}"


class Types:
    """Spells types, and gathers the structs that they mention."""

    def __init__(self) -> None:
        self.structs: dict[str, Any] = {}

    def spell(self, declared: Entry | None, place: str = "") -> Any:
        """A member's `place` names its type, if that is a struct with no name of its own."""
        kind, name, _ = strip(declared)
        if kind is None:
            return None
        if kind.tag == "base_type":
            return base_type(kind)
        if kind.tag == "enumeration_type":
            return f"c_int{8 * kind.number('byte_size')}"
        if kind.tag == "pointer_type":
            return self._pointer_to(kind.type)
        if kind.tag == "array_type":
            spelled = self.spell(kind.type, place)
            for extent in reversed(kind.extents):
                spelled = {"array": spelled, "length": extent}
            return spelled
        return self._struct(name or place, kind)

    def _pointer_to(self, declared: Entry | None) -> Any:
        target, _, is_const = strip(declared)
        if not target or target.tag == "subroutine_type" or "declaration" in target.attributes:
            return "c_void_p"
        spelled = self.spell(declared)
        return "c_char_p" if spelled == "c_char" else {"pointer": spelled, "is_const": is_const}

    def _struct(self, name: str, kind: Entry) -> Any:
        members = [member for member in kind.children if member.tag == "member"]
        if any("bit_size" in member.attributes for member in members):
            raise NotImplementedError(f"{name} has bit fields")

        if name not in self.structs:
            struct = self.structs[name] = {}  # before its members, which may mention it
            struct["is_union"] = kind.tag == "union_type"
            struct["size"] = kind.number("byte_size")
            struct["members"] = [
                (member.name, self.spell(member.type, f"{name}.{member.name}"))
                for member in members
            ]
        return {"struct": name}

    def prototype(self, function: Entry) -> Any:
        """Without any parameters that `...` stands for."""
        parameters = [p for p in function.children if p.tag == "formal_parameter"]
        return {
            "result": self.spell(function.type),
            "parameters": [self.spell(parameter.type) for parameter in parameters],
        }


def describe(headers: Headers) -> dict[str, Any]:
    names = headers.function_names().union(*PRIVATE.values())
    private_source = "".join(f'#include "{header}"\n' for header in PRIVATE)
    types = Types()
    functions = {
        name: types.prototype(function)
        for name, function in headers.function_types(names, private_source).items()
    }
    enumerators = {
        enumerator.name: enumerator.number("const_value")
        for entry in headers.describe(headers.source)
        if entry.tag == "enumeration_type"
        for enumerator in entry.children
    }
    return {"functions": functions, "structs": types.structs, "enumerators": enumerators}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="for C, with any flags")
    options = parser.parse_args()

    compiler = [*options.compiler, "-D_GNU_SOURCE", f"-I{ROOT / 'src'}"]
    with tempfile.TemporaryDirectory() as scratch:
        described = describe(Headers(ROOT / "include", Path(scratch), compiler))
    with writing(options.output) as file:
        json.dump(described, file, separators=(",", ":"), sort_keys=True)


if __name__ == "__main__":
    main()
