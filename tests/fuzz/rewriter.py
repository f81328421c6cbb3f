"""Fuzzes the rewriter of launches and kernels. It takes libFuzzer's arguments.

A byte above 127 chooses a token, so that most of the time goes to the grammar.
"""

import re
import sys

import atheris

with atheris.instrument_imports():
    from hostcann.kernels.rewrite import rewrite
    from hostcann.kernels.tokens import GLOBAL_MARK, SourceError

TOKENS = [
    *"( ) [ ] { } < > <<< >>> >> << , ; :: . -> * & = ... 1 1'0 k T x".split(),
    *"template class typename struct namespace using typedef extern operator".split(),
    *"void const unsigned int return if else decltype __attribute__".split(),
    *"hostcann_mark_1_0 hostcann_task_type hostcann_serves_vectors MatmulImpl VECIN".split(),
    *['"C"', "'<'", 'R"(<<<)"', "\n", '\n# 7 "other.h"\n', "\n#pragma unroll\n", GLOBAL_MARK],
    f"{GLOBAL_MARK} void k ( T * x ) {{",
    "k <<< 1 >>> ( x )",
]


def spell(byte):
    """ASCII stands for itself."""
    return f" {TOKENS[byte % len(TOKENS)]} " if byte >= 128 else chr(byte)


def run(data):
    text = '# 1 "k.asc"\n' + "".join(map(spell, data))
    try:
        assert rewrite(text, adds_launchers=True).text.count("\n") == text.count("\n")
    except SourceError as problem:
        assert re.search(r":\d+: error: ", str(problem))


atheris.Setup(sys.argv, run)
atheris.Fuzz()
