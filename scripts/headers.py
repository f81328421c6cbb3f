"""Reading C headers. The compiler does it, and its debug information says what it found."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

KEYWORDS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}
_PROBE = "probe_"


def run(*command: str | Path, given: str = "") -> str:
    result = subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True)
    return result.stdout


@dataclass
class Entry:
    """An entry of DWARF: the compiler's own account of a type, a member or a variable."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Entry] = field(default_factory=list)
    type: Entry | None = None  # None is void

    @property
    def name(self) -> str:
        return self.attributes.get("name", "").rpartition("): ")[2]

    def number(self, attribute: str) -> int:
        """readelf may put a remark after it."""
        return int(self.attributes.get(attribute, "0").split()[0], 0)

    @property
    def extents(self) -> list[int]:
        """Of an array. GCC gives each one's last index, and Clang its count."""
        return [axis.number("count") or axis.number("upper_bound") + 1 for axis in self.children]


def read_dwarf(binary: Path) -> list[Entry]:
    """The entries at the top level of an object file."""
    by_offset: dict[int, Entry] = {}
    ancestors: list[Entry] = []
    for line in run("readelf", "--debug-dump=info", binary).splitlines():
        if start := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            depth, offset, entry = int(start[1]), int(start[2], 16), Entry(start[3])
            by_offset[offset] = entry
            del ancestors[depth:]
            if ancestors:
                ancestors[-1].children.append(entry)
            ancestors.append(entry)
        elif attribute := re.match(r" +<\w+> +DW_AT_(\w+) *: (.*)", line):
            ancestors[-1].attributes[attribute[1]] = attribute[2].strip()

    for entry in by_offset.values():
        if "type" in entry.attributes:
            entry.type = by_offset[int(entry.attributes["type"].strip("<>"), 16)]
    return ancestors[0].children


class Headers:
    """All the headers below a folder, as one source text."""

    def __init__(self, folder: Path, scratch: Path, c_compiler: Sequence[str] = ("cc",)) -> None:
        self.folder = folder
        # Ascend C's headers are templates, which each kernel compiles for itself.
        paths = (p for p in folder.rglob("*.h") if "ascendc" not in p.resolve().parts)
        self.names = sorted(str(path.relative_to(folder)) for path in paths)
        self.source = "#define MSTX_NO_IMPL\n" + "".join(f'#include "{n}"\n' for n in self.names)
        self._output = scratch / "output"
        self._compilers = {"c": c_compiler, "c++": ("c++",)}

    def compile(self, language: str, source: str, *flags: str) -> Path:
        """The result lasts until the next call."""
        options = (f"-I{self.folder}", *flags, "-o", str(self._output), "-x", language, "-")
        run(*self._compilers[language], *options, given=source)
        return self._output

    def own_text(self, language: str) -> str:
        """Preprocessed, with the macros' definitions and without the system's headers."""
        text = self.compile(language, self.source, "-E", "-dD").read_text()
        parts = re.split(r'^# \d+ "(.*)".*', text, flags=re.MULTILINE)
        files, texts = parts[1::2], parts[2::2]
        return "".join(
            text for file, text in zip(files, texts) if file.startswith(str(self.folder))
        )

    def describe(self, source: str) -> list[Entry]:
        flags = ("-c", "-gdwarf-4", "-fno-eliminate-unused-debug-types")
        return read_dwarf(self.compile("c", source, *flags))

    def function_names(self) -> set[str]:
        """The names before a bracket, outside any braces, unless it opens a pointer."""
        text = re.sub(r"^#.*", "", self.own_text("c"), flags=re.MULTILINE)
        innermost_braces = re.compile(r"\{[^{}]*\}")
        while innermost_braces.search(text):
            text = innermost_braces.sub(";", text)
        return set(re.findall(r"\b(\w+)\s*\((?!\s*\*)", text)) - {"__attribute__"}

    def function_types(self, names: Iterable[str], more_source: str = "") -> dict[str, Entry]:
        """DWARF leaves out a function that is only declared, so each gets a pointer to it."""
        probes = "".join(f"__typeof__({name}) *{_PROBE}{name};\n" for name in sorted(names))
        return {
            entry.name.removeprefix(_PROBE): entry.type.type
            for entry in self.describe(self.source + more_source + probes)
            if entry.name.startswith(_PROBE) and entry.type and entry.type.type
        }
