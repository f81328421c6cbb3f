"""Writes everything that follows from the tables of chips and of rules.

usage: generate_chips.py FOLDER | PAGE.md

FOLDER gets the C tables in internal/base/, and the toolkit's files in platform_config/. Of the
manual's page, everything from the heading of the chips on is written anew.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from urllib.parse import unquote

from chip_tables import TOPICS, Chip, Rule, join_words, read_chips, read_rules, select_chips

NOTICE = "/* Generated from chips.ini and rules.ini. */\n"
FIRST_HEADING = "## The chips\n"
FEATURES = {"bfloat16": "bfloat16", "inf_nan": "infinity and NaN", "graph_capture": "graph capture"}


# ---- C ----


def define_chip(chip: Chip) -> str:
    features = " | ".join(f"HC_SOC_{feature.upper()}" for feature in chip.features) or "0"
    return (
        f'    {{.name = "{chip.name}", .family = HC_SOC_{chip.family}, .features = {features}, '
        f".ai_cores = {chip.ai_cores}, .memory_gib = {chip.memory_gib}}},\n"
    )


def define_rule(index: int, rule: Rule, chips: list[Chip]) -> str:
    def mask(chosen: list[Chip]) -> str:
        return hex(sum(1 << chips.index(chip) for chip in chosen))

    def text(words: str) -> str:
        return json.dumps(words.replace("`", ""))

    values = "".join(
        f"{{{mask(select_chips(words.split(), chips))}, {value}}}, "
        for words, value in reversed(rule.values)
    )
    return f"""
const hc_rule {rule.symbol} = {{
    .topic = "{rule.topic}",
    .name = "{rule.name}",
    .index = {index},
    .chips = {mask(rule.chips)},
    .code = {rule.code},
    .refuses = {text(rule.refuses)},
    .advice = {text(rule.advice)},
    .values = {f"(const hc_rule_value_by_chip[]){{{values}}}" if values else "NULL"},
}};
"""


def c_files(chips: list[Chip], rules: list[Rule]) -> dict[str, str]:
    definitions = "".join(define_rule(i, rule, chips) for i, rule in enumerate(rules))
    addresses = "".join(f"    &{rule.symbol},\n" for rule in rules)
    names = "".join(f"extern const hc_rule {r.symbol};\n" for r in rules if not r.condition)
    return {
        "internal/base/chips.inc": NOTICE + "".join(map(define_chip, chips)),
        "internal/base/rule_names.inc": NOTICE + names,
        "internal/base/rules.inc": NOTICE
        + f"{definitions}\nstatic const hc_rule *const rules[] = {{\n{addresses}}};\n",
    }


# ---- The toolkit's files ----


def platform_file(chip: Chip) -> str:
    """It has only what the table knows."""
    text = f"[version]\nSoC_version={chip.name}\nShort_SoC_version={chip.short_name}\n\n[SoCInfo]\n"
    if chip.ai_cores:
        text += f"ai_core_cnt={chip.ai_cores}\n"
    if chip.memory_gib:
        text += f"memory_size={chip.memory_gib << 30}\n"
    return text + f"support_bf16={int('bfloat16' in chip.features)}\n"


# ---- The manual ----


def chips_table(chips: list[Chip]) -> list[str]:
    def describe(chip: Chip) -> str:
        sizes = [f"{chip.ai_cores} AI cores"] if chip.ai_cores else []
        sizes += [f"{chip.memory_gib} GiB"] if chip.memory_gib else []
        return f"`{chip.name}`" + (f" ({', '.join(sizes)})" if sizes else "")

    lines = ["| Family | Chips, with the sizes that are public | Features |", "|---|---|---|"]
    for family in dict.fromkeys(chip.family for chip in chips):
        members = [chip for chip in chips if chip.family == family]
        features = ", ".join(FEATURES[feature] for feature in members[0].features)
        lines.append(f"| {family} | {', '.join(map(describe, members))} | {features} |")
    return lines


def link(address: str) -> str:
    parts = address.split("/")
    is_thread = parts[-2] in ("issues", "pull")
    return f"[{parts[4]}{'#' if is_thread else ': '}{unquote(parts[-1])}]({address})"


def rule_row(rule: Rule) -> str:
    value = "".join(f"{number}" for _, number in rule.values[:1])
    if exceptions := [f"{number} on {chips}" for chips, number in rule.values[1:]]:
        value += f" ({join_words(exceptions)})"
    text = rule.refuses.replace("{value}", value)

    chips = rule.chip_words
    if chips[0].startswith("without:"):
        chips = list(dict.fromkeys(chip.family for chip in rule.chips))
    code = f"{rule.code}{'' if rule.is_code_known else '?'}"
    evidence = ", ".join(map(link, rule.evidence))
    return f"| `{rule.name}` | {text} | {', '.join(chips)} | {code} | {evidence} |"


def page_tables(chips: list[Chip], rules: list[Rule]) -> str:
    lines = [FIRST_HEADING, *chips_table(chips)]
    for topic in TOPICS:
        if rows := [rule_row(rule) for rule in rules if rule.topic == topic]:
            lines += ["", f"## Rules: {topic}", ""]
            lines += [
                "| Rule | The chip refuses | Chips | Code | Evidence |",
                "|---" * 5 + "|",
                *rows,
            ]
    return "\n".join(lines) + "\n"


def write_if_changed(path: Path, text: str) -> None:
    """So that nothing is built again without need."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


def main(target: Path) -> None:
    chips, rules = read_chips(), read_rules()
    if target.suffix == ".md":
        introduction = target.read_text(encoding="utf-8").partition(FIRST_HEADING)[0]
        write_if_changed(target, introduction + page_tables(chips, rules))
        return

    files = c_files(chips, rules)
    files |= {f"platform_config/{chip.name}.ini": platform_file(chip) for chip in chips}
    for name, text in files.items():
        write_if_changed(target / name, text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
