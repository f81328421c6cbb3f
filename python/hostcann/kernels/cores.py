"""Which cores a kernel's blocks have, when it does not say: that depends on what it uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from .tokens import Source, is_name

_BY_MARK = {
    "hostcann_mark_0_1": "HC_VECTOR_CORES",
    "hostcann_mark_1_0": "HC_CUBE_CORES",
    "hostcann_mark_1_1": "HC_MIXED_1_1",
    "hostcann_mark_1_2": "HC_MIXED_1_2",
}
_ASKS_CUBE = "hostcann_serves_vectors"  # REGIST_MATMUL_OBJ
_USES_CUBE = {"hostcann_cube_only", "MatmulImpl", "Mmad", _ASKS_CUBE}
_USES_VECTORS = {"hostcann_is_cube", "VECIN", "VECOUT", "VECCALC", _ASKS_CUBE}


class CoreChooser:
    def __init__(self, source: Source) -> None:
        self._source = source
        for index, token in enumerate(source.tokens):
            if token in _BY_MARK:
                source.remove(index, index + 1)

    def choose(self, start: int, end: int) -> str:
        """For the kernel with these tokens, as a C++ expression."""
        source, own = self._source, self._source.tokens[start:end]
        if "hostcann_task_type" in own:
            bracket = start + own.index("hostcann_task_type") + 1
            return source.spell(bracket, source.next_outside_brackets(bracket))
        for mark, cores in _BY_MARK.items():
            if mark in own:
                return cores

        if _USES_CUBE.isdisjoint(source.tokens):
            return "HC_VECTOR_CORES"
        reached = self._reach(set(own))
        if _USES_CUBE.isdisjoint(reached):
            return "HC_VECTOR_CORES"
        return "HC_CUBE_CORES" if _USES_VECTORS.isdisjoint(reached) else "HC_MIXED_1_2"

    def _reach(self, names: set[str]) -> set[str]:
        pending = list(names)
        while pending:
            found = self._mentions.get(pending.pop(), set()) - names
            names |= found
            pending += found
        return names

    @cached_property
    def _mentions(self) -> dict[str, set[str]]:
        """For each class, function and alias, the tokens of its definition."""
        mentions: dict[str, set[str]] = defaultdict(set)
        for start, end in self._declarations():
            name = self._declared_name(start, end)
            if is_name(name):
                mentions[name].update(self._source.tokens[start:end])
        return mentions

    def _declarations(self) -> Iterator[tuple[int, int]]:
        """Those outside any class or function."""
        source = self._source
        start = at = 0
        while token := source[at]:
            is_scope = "namespace" in source.tokens[start : start + 2] or source[at - 1][:1] == '"'
            at = at + 1 if token == "{" and is_scope else source.next_outside_brackets(at)
            if token in ("{", "}", ";"):
                yield start, at
                start = at

    def _declared_name(self, at: int, end: int) -> str:
        """A method counts as its class."""
        source = self._source
        while source[at] == "template" and source[at + 1] == "<":
            at = source.angle_partner(at + 1) + 1
        if source[at] in ("class", "struct", "using"):
            return source[at + 1]
        if source[at] == "typedef":
            return source[end - 2]

        while at < end and (source[at + 1] != "(" or source[at] == "__attribute__"):
            at = source.next_outside_brackets(at)
        if source[at - 1] != "::":
            return source[at] if at < end else ""
        return source[source.angle_partner(at - 2) - 1 if source[at - 2] == ">" else at - 2]
