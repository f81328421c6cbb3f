"""Turns preprocessed Ascend C into C++. include/ascendc/parts/launch.h says what into."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .cores import CoreChooser
from .tokens import GLOBAL_MARK, Source, is_name

_QUALIFIERS = {"const", "volatile", "struct", "class", "enum", "typename", "__restrict__", "..."}
_NUMBER_WORDS = re.compile(
    r"bool|char|short|int|long|signed|unsigned|float|double|u?int(8|16|32|64)_t|size_t"
)


@dataclass
class Parameter:
    name: str  # empty if it has none
    type: list[str]  # its tokens, without qualifiers
    last: int  # the token after which a name would go
    is_pack: bool


@dataclass
class Rewritten:
    text: str
    launchers: dict[str, str]  # by kernel, the prototype of aclrtlaunch_NAME


# ---- Launches ----


def _start_of_name(source: Source, chevrons: int) -> int:
    at = chevrons
    while True:
        at -= 1
        if source[at] == ")":
            return source.partner(at)
        if source[at] == ">":
            at = source.angle_partner(at) - 1
        if not is_name(source[at]):
            raise source.error(chevrons, "a kernel's name must come before <<<")
        if source[at - 1] != "::":
            return at
        at -= 1
        is_qualified = is_name(source[at - 1]) and source[at - 1] not in ("return", "else", "do")
        if not is_qualified and source[at - 1] != ">":
            return at


def _arguments_bracket(source: Source, chevrons: int) -> int:
    """The last >>>( of the expression, since a template in the configuration can end so too."""
    found, at = None, chevrons + 1
    while source[at] not in ("", ";", "<<<", ")", "]", "}"):
        if at > chevrons + 3 and source.tokens[at - 3 : at + 1] == [">", ">", ">", "("]:
            found = at
        at = source.next_outside_brackets(at)
    if found is None:
        raise source.error(chevrons, "this <<< has no >>> and arguments")
    return found


def _rewrite_launch(source: Source, chevrons: int) -> None:
    bracket = _arguments_bracket(source, chevrons)
    configuration = source.spell(chevrons + 1, bracket - 3)
    start = _start_of_name(source, chevrons)
    source.insert_before(start, f"(::hostcann::Launch({configuration}).begin(), ")
    source.remove(chevrons, bracket)
    source.insert_after(source.partner(bracket), ")")


# ---- Kernels ----


def _parse_parameter(source: Source, start: int, end: int) -> Parameter:
    while end > start and source[end - 1] == "]":
        end = source.partner(end - 1)
    if source[end - 1] == ")" and source[source.partner(end - 1) - 1] == "__attribute__":
        end = source.partner(end - 1) - 1

    if end <= start:
        raise source.error(start, "a parameter has no type")

    tokens = source.tokens[start:end]
    words = [token for token in tokens if token not in _QUALIFIERS]
    follows_type = len(words) > 1 or (tokens[0] in ("class", "typename") and len(words) == 1)
    last = tokens[-1]
    is_type_word = last in _QUALIFIERS or _NUMBER_WORDS.fullmatch(last) or source[end - 2] == "::"
    if follows_type and is_name(last) and not is_type_word:
        return Parameter(last, words[:-1], end - 1, "..." in tokens)
    return Parameter("", words, end - 1, "..." in tokens)


def _parse_parameters(source: Source, opener: int, closer: int) -> list[Parameter]:
    parameters, at = [], opener + 1
    while at < closer and source.tokens[at:closer] != ["void"]:
        start = at
        while at < closer and source[at] not in (",", "="):
            at = (
                source.angle_partner(at) + 1
                if source[at] == "<"
                else source.next_outside_brackets(at)
            )
        parameters.append(_parse_parameter(source, start, at))

        depth = 0  # a default value may be a template
        while at < closer and (source[at] != "," or depth > 0):
            depth += (source[at] == "<") - (source[at] == ">")
            at = source.next_outside_brackets(at)
        at += 1
    return parameters


def _template_arguments(source: Source, start: int, mark: int) -> str:
    """Those that name this very instance. From an unnamed one on, they take their defaults."""
    if "template" not in source.tokens[start:mark]:
        return ""
    opener = source.tokens.index("template", start) + 1
    if source[opener] != "<":
        return ""
    names = []
    for parameter in _parse_parameters(source, opener, source.angle_partner(opener)):
        if not parameter.name:
            break
        names.append(parameter.name + "..." * parameter.is_pack)
    return f"<{', '.join(names)}>"


def _launcher_prototype(name: str, parameters: list[Parameter]) -> str:
    """A number is passed as it is, and anything else by an address."""
    spelled = ["uint32_t blockDim", "void *stream"]
    for index, parameter in enumerate(parameters):
        words = [word for word in parameter.type if word not in ("std", "::")]
        is_number = all(_NUMBER_WORDS.fullmatch(word) for word in words)
        spelled.append(f"{' '.join(words) if is_number else 'const void *'} argument{index}")
    return f'extern "C" uint32_t aclrtlaunch_{name}({", ".join(spelled)})'


class _Rewriter:
    def __init__(self, source: Source, auto_sync: bool, adds_launchers: bool) -> None:
        self.source = source
        self.auto_sync = auto_sync
        self.adds_launchers = adds_launchers
        self.cores = CoreChooser(source)
        self.launchers: dict[str, str] = {}

    def rewrite_kernel(self, mark: int) -> None:
        source = self.source
        source.remove(mark, mark + 1)
        name_at, opener = self._find_name(mark)
        body = source.partner(opener)
        while source[body] not in ("{", ";", ""):
            body = source.next_outside_brackets(body)
        if source[body] != "{":
            return

        start = mark
        while source[start - 1] not in ("", ";", "{", "}"):
            start -= 1
        parameters = _parse_parameters(source, opener, source.partner(opener))
        for index, parameter in enumerate(parameters):
            if not parameter.name:
                parameter.name = f"hostcann_parameter{index}"
                source.insert_after(parameter.last, f" {parameter.name}")

        name, function = source[name_at], source.spell(name_at, opener)
        if function == name:
            function += _template_arguments(source, start, mark)
        end = source.partner(body)
        self._add_submission(body, name, function, parameters, self.cores.choose(start, end))
        if self.adds_launchers and function == name:
            self._add_launcher(end, name, parameters)

    def _find_name(self, mark: int) -> tuple[int, int]:
        """And the bracket that opens the parameters."""
        source, at = self.source, mark + 1
        while source[at] not in ("", ";", "{", "}"):
            if is_name(source[at]) and source[at] != "__attribute__":
                after = source.angle_partner(at + 1) + 1 if source[at + 1] == "<" else at + 1
                if source[after] == "(":
                    return at, after
            at = source.next_outside_brackets(at)
        raise source.error(mark, "__global__ must be followed by a function")

    def _add_submission(
        self, body: int, name: str, function: str, parameters: list[Parameter], cores: str
    ) -> None:
        types = ", ".join(f"decltype({p.name}){'...' * p.is_pack}" for p in parameters)
        arguments = [f'"{name}"', cores, str(self.auto_sync).lower()]
        arguments.append(f"static_cast<void (*)({types})>({function})")
        arguments += [p.name + "..." * p.is_pack for p in parameters]
        submission = f"::hostcann::submit({', '.join(arguments)})"
        self.source.insert_after(body, f" if (!hc_asc_is_on_core()) return {submission};")

    def _add_launcher(self, end: int, name: str, parameters: list[Parameter]) -> None:
        prototype = self.launchers[name] = _launcher_prototype(name, parameters)
        arguments = [name, "blockDim", "stream", *(f"argument{i}" for i in range(len(parameters)))]
        call = f"::hostcann::launch_by_name({', '.join(arguments)})"
        self.source.insert_after(end, f" {prototype} {{ return {call}; }}")


def rewrite(text: str, auto_sync: bool = True, adds_launchers: bool = False) -> Rewritten:
    """Raises SourceError if a kernel or a launch is malformed."""
    source = Source(text)
    rewriter = _Rewriter(source, auto_sync, adds_launchers)
    for mark in source.find_all(GLOBAL_MARK):
        rewriter.rewrite_kernel(mark)
    for chevrons in source.find_all("<<<"):
        if source[chevrons - 1] != "operator":
            _rewrite_launch(source, chevrons)
    return Rewritten(source.edited(), rewriter.launchers)
