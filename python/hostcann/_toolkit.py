"""The installed tree that this package is part of."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def library_path(name: str) -> str:
    installed = ROOT / "lib64" / name
    return str(installed) if installed.exists() else name


def version_line(command: str) -> str:
    info = (ROOT / "ascend_toolkit_install.info").read_text()
    return f"{command} (hostcann) {info.rpartition('hostcann=')[2].strip()}"
