"""Writes the coverage page from what the installed libraries export.

usage: coverage.py PAGE, once set_env.sh has been sourced
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from generate_aclnn import coverage_table, read_list

from ge.es.graph_builder import operator_names
from hostcann.report.files import writing

PAGE = Path(__file__).resolve().parents[1] / "docs/coverage.md"
# `make opinfo` takes long, and writes the page from this line on.
OPINFO_HEADING = "## PyTorch's operator database\n"

OPERATOR_LIST = Path(__file__).parents[1] / "src" / "aclnn" / "operators.txt"

LEFT_OUT = {
    "There is no ECC memory to repair": "aclrtGetMemUceInfo aclrtMemUceRepair aclrtRepairError",
    "There are no AI cores to ration": """
        aclrtGetDeviceResLimit aclrtSetDeviceResLimit aclrtResetDeviceResLimit
        aclrtGetStreamResLimit aclrtSetStreamResLimit aclrtResetStreamResLimit
        aclrtGetResInCurrentThread aclrtUseStreamResInCurrentThread
        aclrtUnuseStreamResInCurrentThread""",
    "There is no device cache to hint": "aclrtCmoAsync aclrtMemFlush aclrtMemInvalidate",
}

LINK_ONLY = {
    "hccl_test": """
        HcclCommSetMemoryRange HcclCommUnsetMemoryRange HcclCommActivateCommMemory
        HcclCommDeactivateCommMemory HcclCommSymWinRegister HcclCommSymWinDeregister""",
    "ascendtop": """
        dcmi_get_device_power_info dcmi_get_device_temperature dcmi_get_device_pcie_info_v2
        dcmi_get_device_multi_utilization_rate""",
    "msame and ais_bench": "aclmdlCreateAndGetOpDesc",
    "torch_npu": """
        aclmdlInitDump aclmdlSetDump aclmdlFinalizeDump
        aclrtBinaryLoadFromData aclrtBinaryGetFunction aclrtGetFunctionAddr
        rtDevBinaryRegister rtFunctionRegister rtKernelLaunch rtGetC2cCtrlAddr
        MsprofGetHashId MsprofRegisterCallback MsprofReportAdditionalInfo MsprofReportApi
        MsprofReportCompactInfo MsprofSysCycleTime""",
}

INTRODUCTION = """\
# Coverage

`make docs` generates this page from the built libraries. A function that is not listed is not
exported, so a client that probes for it takes its fallback.
"""


def exports(library: Path) -> set[str]:
    command = ["nm", "-D", "--defined-only", "--demangle", "-j", str(library)]
    symbols = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    names = [symbol.partition("(")[0] for symbol in symbols.splitlines()]
    # The checker wraps OpenMP's.
    public = "(?!GOMP_)(acl|asd|dcmi_|ge::|hal|hc|hi_|mstx|rt|[A-Z])[a-zA-Z]"
    return {name for name in names if re.match(public, name)}


def listing(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 100) + "\n"


def page(folder: Path) -> str:
    libraries = {
        path.name: exports(path) for path in sorted(folder.glob("*.so")) if not path.is_symlink()
    }
    operators = read_list(OPERATOR_LIST).operators
    phases = {f"{op.symbol}{phase}" for op in operators for phase in ("", "GetWorkspaceSize")}
    parts = [INTRODUCTION]
    for name, names in libraries.items():
        pieces = {other: some for other, some in libraries.items() if some and some < names}
        own = names.difference(*pieces.values())
        if names:
            parts.append(f"## {name}\n")
        if pieces:
            parts.append(f"Everything in {listing(pieces)}")
        if own - phases:
            parts.append(listing(own - phases))
        if phases <= own:
            parts.append(coverage_table(operators))

    parts += ["## Libraries that exist only to be linked\n"]
    parts += [listing(name for name, names in libraries.items() if not names)]
    parts += ["## Functions that exist only to be linked\n"]
    parts += ['Each fails with "not supported".\n']
    parts += [f"For {client}:\n{listing(text.split())}" for client, text in LINK_ONLY.items()]

    parts += ["## Left out on purpose\n"]
    for reason, text in LEFT_OUT.items():
        exported = set(text.split()) & set().union(*libraries.values())
        if exported:
            sys.exit(f"listed as left out, but exported: {sorted(exported)}")
        parts.append(f"{reason}:\n{listing(text.split())}")

    parts += ["## Operators\n", "For models and the graph builder; see [models](models.md).\n"]
    parts += [listing(operator_names())]

    _, heading, tables = PAGE.read_text().partition(OPINFO_HEADING)
    if heading:
        parts.append(heading + tables)
    return "\n".join(parts)


if __name__ == "__main__":
    with writing(Path(sys.argv[1])) as file:
        file.write(page(Path(os.environ["ASCEND_HOME_PATH"]) / "lib64"))
