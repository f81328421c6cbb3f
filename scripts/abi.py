"""Compares the interface of an installed tree with the list in tests/data/abi.txt.

The list has each library's symbols and prototypes, and the headers' types, layouts and numbers.
An entry that has gone or changed breaks programs that are already built. A new one does not.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from headers import KEYWORDS, Entry, Headers, run

from hostcann.report.files import writing

LIST = Path(__file__).resolve().parent.parent / "tests/data/abi.txt"
HEADING = "# The public interface. `make abi` writes this file.\n"
ONLY_ADDS, BREAKS = 3, 4

Facts = Iterator[tuple[str, str]]


def spell(kind: Entry | None) -> str:
    """A type, to be read from right to left, as in `char const *`."""
    if kind is None:
        return "void"
    if kind.tag == "pointer_type":
        return f"{spell(kind.type)} *"
    if kind.tag in ("const_type", "volatile_type"):
        return f"{spell(kind.type)} {kind.tag.removesuffix('_type')}"
    if kind.tag == "array_type":
        return spell(kind.type) + "".join(f"[{extent}]" for extent in kind.extents)
    if kind.tag == "subroutine_type":
        parameters = [spell(p.type) if p.type else "..." for p in kind.children]
        return f"{spell(kind.type)} ({', '.join(parameters)})"
    if kind.tag == "base_type":  # compilers order the words of `long unsigned int` differently
        return " ".join(sorted(set(kind.name.split()) - {"int"}, reverse=True)) or "int"
    return f"{KEYWORDS.get(kind.tag, '')} {kind.name}".strip()


def layout(name: str, kind: Entry) -> Facts:
    if "byte_size" in kind.attributes:
        yield f"size {name}", str(kind.number("byte_size"))
    if kind.tag == "enumeration_type":
        return

    for member in kind.children:
        bits = [f", {key} {member.number(key)}" for key in member.attributes if "bit_" in key]
        place = f"{member.number('data_member_location')}{''.join(bits)}"
        yield f"member {name}.{member.name}", f"{spell(member.type)} at {place}"
        if member.type and member.type.tag in KEYWORDS and not member.type.name:
            yield from layout(f"{name}.{member.name}", member.type)


def symbols(libraries: Path, headers: Headers) -> Facts:
    """Names that begin with hc_ are private to our libraries, as all of the preloaded ones are."""
    exported = {}
    for path in sorted(libraries.glob("lib*.so")):
        if path.name in ("libhostcann_preload.so", "libascend_kernel_hook.so"):
            continue
        (soname,) = re.findall(r"soname: \[(.*)\]", run("readelf", "--dynamic", path))
        yield f"library {path.name}", soname
        names = [] if path.is_symlink() else run("nm", "-D", "--defined-only", "-j", path).split()
        exported[path.name] = {name for name in names if not name.startswith("hc_")}

    declared = headers.function_types(headers.function_names())
    for library, own in exported.items():
        for name in own:
            prototype = spell(declared[name]) if name in declared else "undeclared"
            yield f"symbol {library} {name}", prototype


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
    names = re.findall(r"^#define (\w+) +\S", headers.own_text("c"), re.MULTILINE)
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
        with writing(options.list) as file:
            file.write(HEADING)
            file.writelines(f"{key} = {actual[key]}\n" for key in sorted(actual))
    elif added:
        print("This breaks nothing. To take it into the list, run: make abi")
        return ONLY_ADDS
    return 0


if __name__ == "__main__":
    sys.exit(main())
