"""Compares the interface of an installed tree with the list in tests/data/abi.txt.

The list has each library's symbols and prototypes, and the headers' types, layouts and numbers.
An entry that has gone or changed breaks programs that are already built. A new one does not.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

LIST = Path(__file__).resolve().parent.parent / "tests/data/abi.txt"
HEADING = "# The public interface. `make abi` writes this file.\n"
ONLY_ADDS, BREAKS = 3, 4
KEYWORDS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}

Facts = Iterator[tuple[str, str]]


def run(*command: str | Path, given: str = "") -> str:
    return subprocess.run(
        command, input=given, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@dataclass
class Entry:
    """An entry of DWARF: the compiler's own account of a type, a member or a variable."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Entry] = field(default_factory=list)
    type: Entry | None = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "").rpartition("): ")[2]

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0"), 0)


def read_dwarf(binary: Path) -> list[Entry]:
    entries: dict[int, Entry] = {}
    path: list[Entry] = []
    for line in run("readelf", "--debug-dump=info", binary).splitlines():
        if start := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            entry = entries[int(start[2], 16)] = Entry(start[3])
            del path[int(start[1]) :]
            if path:
                path[-1].children.append(entry)
            path.append(entry)
        elif attribute := re.match(r" +<\w+> +DW_AT_(\w+) *: (.*)", line):
            path[-1].attributes[attribute[1]] = attribute[2].strip()
    for entry in entries.values():
        entry.type = entries.get(int(entry.attributes.get("type", "0").strip("<>"), 16))
    return path[0].children


def spell(kind: Entry | None) -> str:
    """A type, to be read from right to left, as in `char const *`."""
    if kind is None:
        return "void"
    if kind.tag == "pointer_type":
        return f"{spell(kind.type)} *"
    if kind.tag in ("const_type", "volatile_type"):
        return f"{spell(kind.type)} {kind.tag.removesuffix('_type')}"
    if kind.tag == "array_type":
        counts = [d.number("count") or d.number("upper_bound") + 1 for d in kind.children]
        return spell(kind.type) + "".join(f"[{count}]" for count in counts)
    if kind.tag == "subroutine_type":
        parameters = [spell(p.type) if p.type else "..." for p in kind.children]
        return f"{spell(kind.type)} ({', '.join(parameters)})"
    if kind.tag == "base_type":  # compilers order the words of `long unsigned int` differently
        return " ".join(sorted(set(kind.name.split()) - {"int"}, reverse=True)) or "int"
    return f"{KEYWORDS.get(kind.tag, '')} {kind.name}".strip()


def layout(name: str, kind: Entry) -> Facts:
    if "byte_size" in kind.attributes:
        yield f"size {name}", str(kind.number("byte_size"))
    for member in kind.children if kind.tag != "enumeration_type" else []:
        bits = [f", {key} {member.number(key)}" for key in member.attributes if "bit_" in key]
        place = f"{member.number('data_member_location')}{''.join(bits)}"
        yield f"member {name}.{member.name}", f"{spell(member.type)} at {place}"
        if member.type and member.type.tag in KEYWORDS and not member.type.name:
            yield from layout(f"{name}.{member.name}", member.type)


class Headers:
    """All the headers of a tree, as one source text."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.output = folder, scratch / "output"
        self.names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.h"))
        self.source = "#define MSTX_NO_IMPL\n" + "".join(f'#include "{n}"\n' for n in self.names)

    def compile(self, compiler: str, source: str, *flags: str) -> Path:
        language = "c" if compiler == "cc" else "c++"
        run(
            compiler,
            f"-I{self.folder}",
            *flags,
            "-o",
            self.output,
            "-x",
            language,
            "-",
            given=source,
        )
        return self.output

    def own_text(self, compiler: str) -> str:
        """Preprocessed, with the macros' definitions and without the system's headers."""
        text = self.compile(compiler, self.source, "-E", "-dD").read_text()
        parts = re.split(r'^# \d+ "(.*)".*', text, flags=re.MULTILINE)
        return "".join(
            t for f, t in zip(parts[1::2], parts[2::2]) if f.startswith(str(self.folder))
        )

    def describe(self, source: str) -> list[Entry]:
        flags = ("-c", "-gdwarf-4", "-fno-eliminate-unused-debug-types")
        return read_dwarf(self.compile("cc", source, *flags))


def symbols(libraries: Path, headers: Headers) -> Facts:
    """Names that begin with hc_ are private to our libraries, as all of the preloaded one is."""
    exported = {}
    for path in sorted(libraries.glob("lib*.so")):
        if path.name == "libhostcann_preload.so":
            continue
        (soname,) = re.findall(r"soname: \[(.*)\]", run("readelf", "--dynamic", path))
        yield f"library {path.name}", soname
        names = [] if path.is_symlink() else run("nm", "-D", "--defined-only", "-j", path).split()
        exported[path.name] = {name for name in names if not name.startswith("hc_")}
    declared = set(re.findall(r"\w+", headers.own_text("cc"))) & set().union(*exported.values())
    probes = "".join(f"__typeof__({name}) *probe_{name};\n" for name in declared)
    pointers = {entry.name: entry.type for entry in headers.describe(headers.source + probes)}
    for library, own in exported.items():
        for name in own:
            pointer = pointers.get(f"probe_{name}")
            yield f"symbol {library} {name}", spell(pointer.type) if pointer else "undeclared"


def types(headers: Headers) -> Facts:
    system = {
        line
        for name in headers.names
        for line in re.findall(r"#include <\w+\.h>\n", (headers.folder / name).read_text())
    }
    foreign = headers.describe("".join(sorted(system)))
    foreign_names = {e.name for entry in foreign for e in [entry, *entry.children]} - {""}
    for entry in headers.describe(headers.source):
        if entry.name in foreign_names:
            continue
        if entry.tag == "typedef":
            yield f"typedef {entry.name}", spell(entry.type)
            if entry.type and entry.type.tag in KEYWORDS and not entry.type.name:
                yield from layout(entry.name, entry.type)
        elif entry.tag in KEYWORDS and entry.name:
            yield from layout(entry.name, entry)


def constants(headers: Headers) -> Facts:
    """Macros and enumerators, and the constants that only C++ sees, as a program prints them."""
    names = re.findall(r"^#define (\w+) +\S", headers.own_text("cc"), re.MULTILINE)
    text = headers.own_text("c++")
    names += re.findall(r"constexpr [\w ]+ (\w+) =", text)
    for scope, body in re.findall(r"\benum\b(?: class (\w+))?[\w :]*\{([^}]*)\}", text):
        names += [f"{scope}::{n}".lstrip(":") for n in re.findall(r"(?:^|,)\s*(\w+)", body)]
    lines = "".join(f'std::cout << "{name} " << +(shown({name})) << "\\n";\n' for name in names)
    program = f"""{headers.source}
        #include <iostream>
        namespace msServiceProfiler {{}}
        using namespace msServiceProfiler;
        template <class T> auto shown(T value) {{
            if constexpr (std::is_enum_v<T>) return static_cast<long long>(value);
            else return value;
        }}
        int main() {{ {lines} }}"""
    for line in run(headers.compile("c++", program, "-std=c++17")).splitlines():
        name, value = line.split(" ", 1)
        yield f"constant {name}", value


def describe(tree: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        headers = Headers(tree.resolve() / "include", Path(scratch))
        files = [(f"header {name}", "present") for name in headers.names]
        return dict(
            [*files, *symbols(tree / "lib64", headers), *types(headers), *constants(headers)]
        )


def read_list(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^(\w.*?) = (.*)$", path.read_text(), re.MULTILINE))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"It exits with {ONLY_ADDS} for additions, and {BREAKS} for breaks.",
    )
    parser.add_argument("tree", type=Path, help="the installed tree")
    parser.add_argument("--list", type=Path, default=LIST)
    parser.add_argument("--write", action="store_true", help="take additions into the list")
    parser.add_argument("--allow-breaks", action="store_true", help="with --write, breaks too")
    options = parser.parse_args()

    listed, actual = read_list(options.list), describe(options.tree)
    broken = [key for key in listed if actual.get(key) != listed[key]]
    added = sorted(actual.keys() - listed.keys())
    for key in added:
        print(f"addition: {key} = {actual[key]}")
    for key in broken:
        print(f"break: {key} was {listed[key]}, and is {actual.get(key, 'gone')}")
    if broken and not (options.write and options.allow_breaks):
        print("This breaks programs that are already built. If it must, run: make abi BREAK=yes")
        return BREAKS
    if options.write:
        options.list.write_text(
            HEADING + "".join(f"{key} = {actual[key]}\n" for key in sorted(actual))
        )
    elif added:
        print("This breaks nothing. To take it into the list, run: make abi")
        return ONLY_ADDS
    return 0


if __name__ == "__main__":
    sys.exit(main())
