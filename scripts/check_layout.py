"""Checks that the folders are those of docs/architecture.md, and that includes point up its table.

usage: check_layout.py [ROOT]
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/architecture.md"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Layout:
    """What the page's Layout section says."""

    def __init__(self, root: Path) -> None:
        section = (root / PAGE).read_text().split("## Layout\n")[1].split("\n## ")[0]
        cells = re.findall(r"^\| (`.+?) \|", section, re.MULTILINE)
        self.folders = [name for cell in cells for name in re.findall(r"`(\S+)/`", cell)]
        (sentence,) = re.findall(r"([^.]*)do not use one another", " ".join(section.split()))
        self.strangers = {f"src/{name}" for name in re.findall(r"`(\w+)`", sentence)}

    def folder_of(self, path: Path) -> str | None:
        return next((name for name in self.folders if path.is_relative_to(name)), None)

    def allows(self, user: str, used: str | None) -> bool:
        if used is None or (user != used and {user, used} <= self.strangers):
            return False
        return self.folders.index(used) <= self.folders.index(user)


def misplaced(root: Path, layout: Layout) -> Iterator[str]:
    for name in layout.folders:
        if not (root / name).is_dir():
            yield f"{PAGE} lists {name}/, which does not exist"
    for entry in sorted((root / "src").iterdir()):
        path = entry.relative_to(root)
        if not layout.folder_of(path) and (entry.is_dir() or entry.suffix in (".c", ".h")):
            yield f"{path} is in no folder that {PAGE} lists"


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that an include names, or None for a system or generated header."""
    candidates = [
        (start / name).resolve() for start in (source.parent, root / "include", root / "src")
    ]
    found = next((c for c in candidates if c.is_file() and c.is_relative_to(root)), None)
    return found.relative_to(root) if found else None


def wrong_includes(root: Path, layout: Layout) -> Iterator[str]:
    for folder in layout.folders:
        for source in sorted((root / folder).rglob("*.[ch]")):
            for number, line in enumerate(source.read_text().splitlines(), 1):
                match = INCLUDE.match(line)
                used = resolve(root, source, match[1]) if match else None
                if used and not layout.allows(folder, layout.folder_of(used)):
                    yield f"{source.relative_to(root)}:{number}: {folder} may not use {used}"


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    layout = Layout(root)
    if faults := [*misplaced(root, layout), *wrong_includes(root, layout)]:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
