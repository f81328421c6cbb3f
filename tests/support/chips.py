"""Running a script on a chosen chip. The rules are read once, so each run is a process."""

import os

from support.harness import ROOT, run_script

PRELUDE = """
        import ctypes as C, acl
        def ok(result):
            *outputs, code = result if isinstance(result, tuple) else (result,)
            assert code == 0, acl.get_recent_err_msg()
            return outputs and outputs[0]
        def fails(result, code, words):
            given = result[-1] if isinstance(result, tuple) else result
            assert given == code and words in acl.get_recent_err_msg(), acl.get_recent_err_msg()
        lib = C.CDLL("libascendcl.so")
"""


def on_chip(script, chip="Ascend910B3", rules="on", **more):
    variables = {**os.environ, "HOSTCANN_SOC": chip, "HOSTCANN_CHIP_RULES": rules, **more}
    variables["PYTHONPATH"] += f":{ROOT}/tests:{ROOT}/scripts"
    result = run_script(PRELUDE + script, env=variables)
    assert result.returncode == 0, result.stderr
    return result.stdout
