"""Preprocessed C++ as tokens, and edits to it that leave every line where it was."""

from __future__ import annotations

import re
from collections.abc import Iterator

GLOBAL_MARK = "hostcann_mark_global"
_LINE_MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<skipped> ^[ \t]*\#.* | //.* | /\*[\s\S]*?\*/ )
      | (?:u8|[uUL])?R"(?P<fence>[^ ()\\\n]{0,16})\([\s\S]*?\)(?P=fence)"
      | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*'
      | \.?\d(?:[eEpP][+-]|'\w|[\w.])* | \w+
      | (?P<chevrons> <<[ ]*< ) | << | :: | -> | \.\.\. | \S""",
    re.VERBOSE | re.MULTILINE,
)
_OPENERS = {"(": ")", "[": "]", "{": "}"}
_CLOSERS = {closer: opener for opener, closer in _OPENERS.items()}


class SourceError(Exception):
    """Its text begins with the file and line."""


def _own_stretches(text: str) -> Iterator[tuple[int, int]]:
    """All but the system's headers, which are most of the text, and have no kernels."""
    system_files: set[str] = set()
    start, file = 0, ""
    for marker in (*_LINE_MARKER.finditer(text), None):
        end = marker.start() if marker else len(text)
        if file not in system_files or text.find(GLOBAL_MARK, start, end) >= 0:
            yield start, end
        if marker:
            start, file = marker.end(), marker[2]
            if marker[3].split()[:2] == ["1", "3"]:
                system_files.add(file)


def is_name(token: str) -> bool:
    return token.isidentifier()


class Source:
    """Indexing it gives a token, or an empty one beyond either end."""

    def __init__(self, text: str) -> None:
        self.text = text
        matches = [
            match
            for start, end in _own_stretches(text)
            for match in _TOKEN.finditer(text, start, end)
            if not match["skipped"]
        ]
        self.tokens = ["<<<" if match["chevrons"] else match[0] for match in matches]
        self._starts = [match.start() for match in matches]
        self._ends = [match.end() for match in matches]
        self._before: dict[int, str] = {}
        self._after: dict[int, str] = {}
        self._removed: set[int] = set()

    def __getitem__(self, index: int) -> str:
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def find_all(self, token: str) -> list[int]:
        return [index for index, each in enumerate(self.tokens) if each == token]

    def spell(self, start: int, end: int) -> str:
        """On one line, with a space only where the text has a gap."""
        parts = []
        for index in range(start, end):
            if "\n" in self.tokens[index]:
                raise self.error(index, "a string here must be on one line")
            has_gap = index > start and self._ends[index - 1] < self._starts[index]
            parts.append(" " * has_gap + self.tokens[index])
        return "".join(parts)

    def error(self, index: int, problem: str) -> SourceError:
        position = self._starts[min(max(index, 0), len(self._starts) - 1)]
        file, line, start = "", 1, 0
        for marker in _LINE_MARKER.finditer(self.text, 0, position):
            file, line, start = marker[2], int(marker[1]) - 1, marker.end()
        line += self.text.count("\n", start, position)
        return SourceError(f"{file}:{line}: error: {problem}")

    def partner(self, index: int) -> int:
        """Of a bracket, in either direction."""
        bracket = self[index]
        step, other = (1, _OPENERS[bracket]) if bracket in _OPENERS else (-1, _CLOSERS[bracket])
        depth, at = 0, index
        while self[at]:
            depth += (self[at] == bracket) - (self[at] == other)
            if depth == 0:
                return at
            at += step
        raise self.error(index, f"this {bracket} has no partner")

    def angle_partner(self, index: int) -> int:
        """Of a template's bracket, in either direction."""
        bracket = self[index]
        step, other, nested = (1, ">", _OPENERS) if bracket == "<" else (-1, "<", _CLOSERS)
        depth, at = 0, index
        while self[at] not in ("", ";"):
            depth += (self[at] == bracket) - (self[at] == other)
            if depth == 0:
                return at
            at = (self.partner(at) if self[at] in nested else at) + step
        raise self.error(index, f"this {bracket} has no partner")

    def next_outside_brackets(self, index: int) -> int:
        return (self.partner(index) if self[index] in _OPENERS else index) + 1

    def insert_before(self, index: int, text: str) -> None:
        self._before[index] = self._before.get(index, "") + text

    def insert_after(self, index: int, text: str) -> None:
        self._after[index] = self._after.get(index, "") + text

    def remove(self, start: int, end: int) -> None:
        self._removed.update(range(start, end))

    def edited(self) -> str:
        parts, done = [], 0
        for index in sorted({*self._before, *self._after, *self._removed}):
            token = self.text[self._starts[index] : self._ends[index]]
            kept = " " * len(token) if index in self._removed else token
            parts += [self.text[done : self._starts[index]], self._before.get(index, "")]
            parts += [kept, self._after.get(index, "")]
            done = self._ends[index]
        return "".join(parts) + self.text[done:]
