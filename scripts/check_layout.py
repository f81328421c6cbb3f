"""Holds the folders, their includes and the calls between their files to layers.ini."""

from __future__ import annotations

import argparse
import configparser
import graphlib
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = "scripts/layers.ini"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Layers:
    def __init__(self, root: Path) -> None:
        self._sections = configparser.ConfigParser()
        self._sections.read_string((root / LAYERS).read_text())
        self.folders = self._sections.sections()

    def folder_of(self, path: Path) -> str | None:
        """The innermost, if it is in several."""
        around = [name for name in self.folders if path.is_relative_to(name)]
        return max(around, key=len, default=None)

    def allows(self, user: str, used: str | None) -> bool:
        below = self._sections[user].get("uses", "").split()
        return user == used or any(self.allows(folder, used) for folder in below)

    def is_acyclic(self, folder: str) -> bool:
        return self._sections.getboolean(folder, "acyclic", fallback=False)


def misplaced(root: Path, layers: Layers) -> Iterator[str]:
    for name in layers.folders:
        if not (root / name).is_dir():
            yield f"{LAYERS} lists {name}/, which does not exist"

    for entry in sorted((root / "src").iterdir()):
        path = entry.relative_to(root)
        is_code = entry.is_dir() or entry.suffix in (".c", ".h")
        if is_code and not layers.folder_of(path):
            yield f"{path} is in no folder that {LAYERS} lists"


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that an include names, or None for a system or generated header."""
    for start in (source.parent, root / "include", root / "src"):
        candidate = (start / name).resolve()
        if candidate.is_file() and candidate.is_relative_to(root):
            return candidate.relative_to(root)
    return None


def wrong_includes(root: Path, layers: Layers) -> Iterator[str]:
    sources = {path for folder in layers.folders for path in (root / folder).rglob("*.[ch]")}
    for source in sorted(sources):
        path = source.relative_to(root)
        folder = layers.folder_of(path)
        assert folder
        for number, line in enumerate(source.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            used = resolve(root, source, match[1]) if match else None
            if used and not layers.allows(folder, layers.folder_of(used)):
                yield f"{path}:{number}: {folder} may not use {used}"


def objects_of(folder: Path, build: Path) -> dict[str, Path]:
    """The object file of each source, by the source's path within the folder."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(folder):
            words = shlex.split(entry["command"])
            output = words[words.index("-o") + 1]
            objects[str(source.relative_to(folder))] = Path(entry["directory"], output)
    return objects


def symbols(path: Path, which: str) -> list[str]:
    command = ["nm", "--extern-only", "--just-symbols", which, str(path)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def find_circle(objects: dict[str, Path]) -> list[str]:
    """The steps of one circle, if there is any."""
    owners = {
        symbol: name for name, path in objects.items() for symbol in symbols(path, "--defined-only")
    }
    # For each file, the others that it uses, each with one symbol to show for it.
    uses = {
        name: {owners[s]: s for s in symbols(path, "--undefined-only") if s in owners}
        for name, path in sorted(objects.items())
    }
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        files = error.args[1][::-1]  # it lists each file before its user
        return [f"{a} uses {uses[a][b]} of {b}" for a, b in zip(files, files[1:])]
    return []


def circles(root: Path, build: Path, layers: Layers) -> Iterator[str]:
    for folder in filter(layers.is_acyclic, layers.folders):
        objects = objects_of(root / folder, build)
        if not objects:
            yield f"{build} has no objects of {folder}"
        elif steps := find_circle(objects):
            yield f"{folder} has a circle: {'; '.join(steps)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parent.parent)
    parser.add_argument("--build", type=Path, help="a finished build, to look for circles in")
    options = parser.parse_args()

    root = options.root.resolve()
    layers = Layers(root)
    faults = [*misplaced(root, layers), *wrong_includes(root, layers)]
    if options.build:
        faults += circles(root, options.build, layers)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
