"""Packs an installed tree as a wheel that carries the libraries it needs, with their notices.

usage: make_wheel.py TREE OUTPUT_FOLDER, with python/ in PYTHONPATH
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hostcann.report.files import replacing, writing

SOURCE = Path(__file__).resolve().parents[1]
# Through their headers.
COMPILED_IN = ["libavcodec-dev", "libbsd-dev", "librandom123-dev", "libucx-dev"]
LINKED_IN = ["libblas-dev", "liblapack-dev"]  # from their archives


def run_module(*arguments: str | Path) -> None:
    # auditwheel looks for patchelf on the path, and must find our libraries in the wheel.
    environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    command = [sys.executable, "-m", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{arguments[0]} failed:\n{result.stdout}{result.stderr}")


def ask_dpkg(*arguments: str) -> str:
    result = subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"A wheel takes its notices from Debian's packages, but {result.stderr.strip()}")
    return result.stdout


def package_of(bundled: Path) -> str:
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name)
    return ask_dpkg("--search", f"*/lib/*-linux-gnu/{original}").partition(": ")[0]


def add_notices(folder: Path, libraries: list[Path]) -> None:
    folder.mkdir(parents=True)
    index = ["Each file is Debian's build of this source package, with only its names changed.\n"]
    users = {library.name: package_of(library) for library in libraries}
    users |= {f"(headers of {package})": package for package in COMPILED_IN}
    users |= {f"(archive of {package})": package for package in LINKED_IN}

    for user, package in users.items():
        name = package.partition(":")[0]
        notice = Path(shutil.copy(f"/usr/share/doc/{name}/copyright", folder / f"{name}.txt"))
        for licence in re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", notice.read_text()):
            if os.path.exists(licence):
                shutil.copy(licence, folder)
        source = ask_dpkg("--show", "--showformat=${source:Package}=${source:Version}", package)
        index.append(f"{user}: see {notice.name}; apt-get source {source}")

    with writing(folder / "README.txt") as file:
        file.write("\n".join(index) + "\n")


def pack(tree: Path, output: Path, work: Path) -> Path:
    choice = f"--config-settings=cmake.define.HOSTCANN_TREE={tree}"
    run_module("pip", "wheel", "--no-deps", "--no-build-isolation", choice, "-w", work, SOURCE)

    # The copies go beside our own libraries, under names that clash with nothing.
    options = ("--lib-sdir=_toolkit/lib64", "--zip-compression-level=0", "-w", work / "repaired")
    run_module("auditwheel", "repair", *options, *work.glob("*.whl"))
    (repaired,) = work.glob("repaired/*.whl")

    run_module("wheel", "unpack", "--dest", work / "unpacked", repaired)
    (contents,) = work.glob("unpacked/*")
    (metadata,) = contents.glob("*.dist-info")
    add_notices(metadata / "licenses/bundled", sorted(contents.glob("*/lib64/*-*.so*")))
    run_module("wheel", "pack", "--dest-dir", work / "repaired", contents)

    output.mkdir(parents=True, exist_ok=True)
    with repaired.open("rb") as wheel, replacing(output / repaired.name) as file:
        shutil.copyfileobj(wheel, file)
    return output / repaired.name


if __name__ == "__main__":
    if len(sys.argv) != 3 or not shutil.which("dpkg-query"):
        sys.exit(f"{__doc__}It needs Debian or Ubuntu. Elsewhere, use: pip install .")
    with tempfile.TemporaryDirectory() as scratch:
        print(pack(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(scratch)))
