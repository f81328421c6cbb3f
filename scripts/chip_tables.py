"""Reads the tables of chips and of rules, src/base/chips.ini and rules.ini, which explain their
own formats."""

from __future__ import annotations

import configparser
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "src/base"
TOPICS = ("runtime", "models", "collectives", "operators", "media")
CONDITIONS = (
    "takes",
    "lacks",
    "same_type",
    "labelled",
    "sizes",
    "members",
    "integers",
    "offered",
    "repeats",
)
RULE_KEYS = {"chips", "code", "refuses", "advice", "evidence", "value"}
OPERATOR_KEYS = {"operators", "arguments", "when", "axes", *CONDITIONS}


@dataclass(frozen=True)
class Chip:
    name: str
    family: str
    short_name: str
    features: list[str]
    ai_cores: int  # this and the next are 0 if unknown
    memory_gib: int


@dataclass(frozen=True)
class Rule:
    topic: str
    name: str
    chip_words: list[str]  # as the table has them
    chips: list[Chip]
    code: int
    is_code_known: bool
    refuses: str
    advice: str
    evidence: list[str]
    values: list[tuple[str, int]]  # by chip or family. The first is for all others.
    operators: list[str]
    arguments: list[str]
    condition: str  # one of CONDITIONS, or empty if C code checks the rule
    operands: list[str]  # of the condition
    axes: int
    when: list[str]  # an argument and its value, or empty

    @property
    def symbol(self) -> str:
        return "hc_rule_" + self.name.replace("-", "_")

    def covers(self, operator: str) -> bool:
        if "all" in self.operators:
            return f"-{operator}" not in self.operators
        return operator in self.operators


def read_sections(name: str) -> dict[str, Mapping[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, delimiters=("=",))
    parser.read_string((FOLDER / name).read_text(encoding="utf-8"), name)
    return {section: parser[section] for section in parser.sections()}


def read_chips() -> list[Chip]:
    chips = []
    for family, keys in read_sections("chips.ini").items():
        for line in keys["chips"].strip().splitlines():
            name, *sizes = line.split()
            cores, memory = (0 if size == "-" else int(size) for size in sizes)
            features = keys["features"].split()
            chips.append(Chip(name, family, keys["short_name"], features, cores, memory))
    return chips


def select_chips(words: list[str], chips: list[Chip]) -> list[Chip]:
    def matches(word: str, chip: Chip) -> bool:
        if word.startswith("without:"):
            return word.removeprefix("without:") not in chip.features
        return word in ("all", chip.name, chip.family)

    for word in words:
        if not any(matches(word, chip) for chip in chips):
            raise ValueError(f"'{word}' names no chip")
    return [chip for chip in chips if any(matches(word, chip) for word in words)]


def join_words(words: list[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]


def describe_condition(condition: str, keys: Mapping[str, str]) -> dict[str, str]:
    """The `refuses` and `advice` of a rule that leaves them out."""
    operators = [f"`aclnn{name.strip('+-')}`" for name in keys["operators"].split()]
    where = join_words(operators)
    if keys["operators"].startswith("all"):
        where = f"any operator but {join_words(operators[1:])}" if operators[1:] else "any operator"
    if keys.get("arguments", "all") != "all":
        where = join_words([f"`{name}`" for name in keys["arguments"].split()]) + f" of {where}"

    operands = keys[condition].split()
    types = join_words(operands)
    numbers = join_words([word.removeprefix("0-") for word in operands], "or").replace("-", " to ")
    beyond = f"{'over' if operands[0].startswith('0-') else 'other than'} {numbers}"
    axis = f"one of the last {keys['axes']} axes" if "axes" in keys else "a last axis"
    exception = "" if types == "yes" else f", unless the second is {types}"
    texts = {
        "takes": (f"any type but {types} in {where}", "Cast it to a type that it takes."),
        "lacks": (f"{types} in {where}", "Cast it to another type."),
        "same_type": (f"different types in {where}{exception}", "Cast them to one type."),
        "labelled": (f"the format ND with 4 dimensions in {where}", "Give it `ACL_FORMAT_NCHW`."),
        "sizes": (f"a length {beyond} along {axis} in {where}", "Compose it of other operators."),
        "members": (f"a list of {beyond} tensors in {where}", "Split the lists."),
        "integers": (f"a value {beyond} in {where}", "Compose it of other operators."),
        "offered": (where, "Compose it of other operators."),
        "repeats": (f"to make an executor of {where} repeatable", "Plan it anew for each launch."),
    }
    return dict(zip(("refuses", "advice"), texts[condition]))


def read_values(text: str) -> list[tuple[str, int]]:
    entries = [entry.rpartition(":") for entry in text.split(",") if entry]
    return [(chips.strip() or "all", int(value)) for chips, _, value in entries]


def read_rule(title: str, keys: Mapping[str, str], chips: list[Chip]) -> Rule:
    topic, _, name = title.partition(":")
    if topic not in TOPICS:
        raise ValueError(f"'{topic}' is not a topic")
    if unknown := set(keys) - RULE_KEYS - OPERATOR_KEYS:
        raise ValueError(f"'{unknown.pop()}' is not a key")
    conditions = [condition for condition in CONDITIONS if condition in keys]
    if len(conditions) != ("operators" in keys):
        raise ValueError("`operators` goes with exactly one condition")

    condition = conditions[0] if conditions else ""
    texts = {**(describe_condition(condition, keys) if condition else {}), **keys}
    operators = [word.rstrip("+") for word in keys.get("operators", "").split()]
    operators += [f"Inplace{w[:-1]}" for w in keys.get("operators", "").split() if w[-1] == "+"]
    return Rule(
        topic=topic,
        name=name,
        chip_words=keys["chips"].split(),
        chips=select_chips(keys["chips"].split(), chips),
        code=int(keys["code"].rstrip("?")),
        is_code_known=not keys["code"].endswith("?"),
        refuses=" ".join(texts["refuses"].split()),
        advice=" ".join(texts["advice"].split()),
        evidence=keys["evidence"].split(),
        values=read_values(keys.get("value", "")),
        operators=operators,
        arguments=keys.get("arguments", "").split(),
        condition=condition,
        operands=keys.get(condition, "").split(),
        axes=int(keys.get("axes", "1")),
        when=keys.get("when", "").split(),
    )


def read_rules() -> list[Rule]:
    chips, rules = read_chips(), []
    for title, keys in read_sections("rules.ini").items():
        try:
            rules.append(read_rule(title, keys, chips))
        except KeyError as key:
            sys.exit(f"rules.ini: {title}: {key} is missing")
        except ValueError as error:
            sys.exit(f"rules.ini: {title}: {error}")
    return rules
