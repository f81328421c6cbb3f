"""Prints line coverage by folder, from a build with --coverage whose programs have been run.

usage: line_coverage.py BUILD_FOLDER
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def read_lines(build: Path) -> dict[tuple[str, int], bool]:
    """Whether each line ran, in any of the objects that it was compiled into."""
    lines: dict[tuple[str, int], bool] = {}
    for notes in sorted(build.rglob("*.gcno")):
        command = ["gcov", "--json-format", "--stdout", str(notes)]
        report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        for source in report["files"]:
            for line in source["lines"]:
                key = source["file"], line["line_number"]
                lines[key] = lines.get(key, False) or line["count"] > 0
    return lines


def folder_of(source: str) -> str | None:
    """None for all but the product's own files."""
    if not Path(source).is_relative_to(ROOT):
        return None
    parts = Path(source).relative_to(ROOT).parts
    if parts[0] == "src":
        return "/".join(parts[:2])
    return "apps" if parts[0] == "apps" else None


def main() -> None:
    total: Counter[str] = Counter()
    ran: Counter[str] = Counter()
    for (source, _), has_run in read_lines(Path(sys.argv[1])).items():
        if folder := folder_of(source):
            total.update([folder, "total"])
            if has_run:
                ran.update([folder, "total"])
    if not ran:
        sys.exit(f"nothing that was built in {sys.argv[1]} with --coverage has been run")

    print(f"{'Folder':12} {'Lines':>6} {'Run':>6} {'Share':>6}")
    for name in sorted(total):
        print(f"{name:12} {total[name]:6} {ran[name]:6} {ran[name] / total[name]:6.1%}")


if __name__ == "__main__":
    main()
