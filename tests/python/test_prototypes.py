"""What the build reads from the headers, against what a C program makes of them."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import pytest

import acl
from hostcann import _native
from support.harness import ROOT, Net, convert, fails, ok

HOME = Path(os.environ["ASCEND_HOME_PATH"])
DECLARED = json.loads(Path(_native.__file__).with_name("prototypes.json").read_text())


@pytest.mark.plain_build
def test_every_member_and_enumerator_is_as_in_c(tmp_path):
    facts = {name: _native.enumerator(name) for name in DECLARED["enumerators"]}
    for name in (name for name in DECLARED["structs"] if "." not in name):
        struct = _native.struct(name)
        in_c = f"struct {name}" if name.startswith("dcmi_") else name  # those have no typedef
        for member in (member for member, _ in struct._fields_ if member):
            facts[f"offsetof({in_c}, {member})"] = getattr(struct, member).offset
            facts[f"sizeof((({in_c} *)0)->{member})"] = getattr(struct, member).size
    assert facts["ACL_DT_UNDEFINED"] == -1 and "offsetof(aclmdlIODims, dims)" in facts

    lines = [
        f'#include "{path}"'
        for path in sorted(HOME.glob("include/**/*.h"))
        if not {"aclnnop", "ascendc"} & set(path.resolve().parts)
    ]
    lines.append('#include "tools/report/report.h"')
    lines += [f'_Static_assert({fact} == {value}, "");' for fact, value in facts.items()]
    command = ["cc", f"-I{HOME}/include", f"-I{ROOT}/src", "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)


def test_a_gears_shapes_and_its_refusals(tmp_path):
    net = Net()
    flags = "--input_shape=input0:-1,3", "--dynamic_batch_size=2,4"
    desc = acl.mdl.create_desc()
    ok(
        acl.mdl.get_desc_from_file(
            desc, convert(net.model(net.Neg(net.input("n", 3))), tmp_path, *flags)
        )
    )
    get = _native.Library("libhostcann.so").bind("hcModelGetGearInputDimsRange")
    shapes = _native.struct("aclmdlIODimsRange")()

    ok(get(desc, 1, 0, ctypes.byref(shapes)))
    assert [list(pair) for pair in shapes.range[: shapes.rangeCount]] == [[4, 4], [3, 3]]
    fails(get(desc, 2, 0, ctypes.byref(shapes)), 100000, "there is no gear 2")
    fails(get(desc, 0, 2, ctypes.byref(shapes)), 100000, "there is no input 2")
    fails(get(desc, 0, 0, None), 100000, "dimsRange is NULL")
    ok(acl.mdl.destroy_desc(desc))
