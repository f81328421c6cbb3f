"""Writes everything that follows from the list of aclnn operators, which explains its own format.

usage: generate_aclnn.py LIST FOLDER

FOLDER gets the public headers in include/aclnnop/, each section's structs in internal/, its entry
points in aclnn/, and aclnn_operators.json, from which hostcann.aclnn binds them in Python.
"""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from chip_tables import Rule, read_rules

NOTICE = "/* Generated from hostcann's list of operators. */"


@dataclass(frozen=True)
class Kind:
    c_type: str
    enumerator: str  # of hc_parameter_kind
    field: str  # of hc_field_kind

    @property
    def member(self) -> str:
        """Of hc_argument."""
        return "pointer" if self.c_type.endswith("*") else self.field.lower()


KINDS = {
    "tensor": Kind("const aclTensor *", "TENSOR", "VALUE"),
    "tensors": Kind("const aclTensorList *", "TENSORS", "VALUES"),
    "scalar": Kind("const aclScalar *", "SCALAR", "VALUE"),
    "scalars": Kind("const aclScalarList *", "SCALARS", "VALUES"),
    "bools": Kind("const aclBoolArray *", "BOOLS", "INTS"),
    "ints": Kind("const aclIntArray *", "INTS", "INTS"),
    "floats": Kind("const aclFloatArray *", "FLOATS", "REALS"),
    "text": Kind("const char *", "TEXT", "TEXT"),
    "int": Kind("int64_t ", "INTEGER", "INTEGER"),
    "int32": Kind("int32_t ", "INTEGER", "INTEGER"),
    "int8": Kind("int8_t ", "INTEGER", "INTEGER"),
    "bool": Kind("bool ", "INTEGER", "INTEGER"),
    "dtype": Kind("aclDataType ", "DTYPE", "INTEGER"),
    "double": Kind("double ", "REAL", "REAL"),
    "float": Kind("float ", "REAL", "REAL"),
}
FIELD_TYPES = {
    "VALUE": "hc_value ",
    "VALUES": "hc_values ",
    "OPERAND": "hc_values ",
    "INTS": "hc_ints ",
    "REALS": "hc_reals ",
    "TEXT": "const char *",
    "INTEGER": "int64_t ",
    "REAL": "double ",
    "OUT": "hc_out ",
    "OUTS": "hc_outs ",
    "OP": "const hc_op *",
    "ATTRS": "hc_attrs ",
}
# Where operators give one field arguments of two kinds, it takes the more general.
GENERAL_FIELDS = {frozenset({"INTEGER", "INTS"}): "INTS", frozenset({"REAL", "VALUE"}): "VALUE"}
TYPE_SETS = {
    "any": "HC_STORABLE",
    "movable": "HC_STORABLE | HC_ONLY_MOVABLE",
    "real": "HC_STORABLE",
    "complex": "HC_COMPLEX",
    "arithmetic": "HC_ARITHMETIC",
    "numbers": "HC_NUMBERS",
    "floats": "HC_FLOATS",
    "image": "HC_FLOATS",
    "number_image": "HC_NUMBERS",
    "any_image": "HC_ARITHMETIC",
    "narrow": "HC_NARROW_FLOATS",
    "indices": "HC_INDICES",
    "bits": "HC_INTEGERS | HC_TYPE(ACL_BOOL)",
    "masks": "HC_MASKS",
    "quantized": "HC_TYPE(ACL_INT8) | HC_TYPE(ACL_INT4) | HC_TYPE(ACL_INT32)",
}
# In an operator that takes complex numbers, these sets have them too.
WIDENED_TO_COMPLEX = {"any", "movable", "arithmetic", "numbers", "floats"}
ARGUMENT = re.compile(
    r"(?P<role>[>&!]?)(?:(?P<kind>\w+):)?(?P<name>\w+)(?P<optional>\??)"
    r"(?:/(?P<types>\w+))?(?:<(?P<choices>\d+))?(?:@(?P<field>\w+))?"
)


@dataclass(frozen=True)
class Parameter:
    role: str  # "" for an input, ">" for an output, "&" for both, and "!" for neither
    kind: str
    name: str
    is_optional: bool
    types: str
    choices: int
    field: str
    takes_complex: bool


@dataclass(frozen=True)
class Operator:
    name: str
    header: str
    section: str
    translation: str
    settings: dict[str, str]
    parameters: list[Parameter]

    @property
    def is_positional(self) -> bool:
        return self.translation.startswith("map")

    @property
    def symbol(self) -> str:
        return self.name if self.name.startswith("acl") else f"aclnn{self.name}"


@dataclass(frozen=True)
class OperatorList:
    operators: list[Operator]
    headers: set[str]


# ---- Reading ----


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def parse_parameter(text: str, is_complex_operator: bool) -> Parameter:
    found = ARGUMENT.fullmatch(text)
    if not found:
        raise ValueError(f"'{text}' is not an argument")
    kind, types = found["kind"] or "tensor", found["types"] or "any"
    if kind not in KINDS or types not in TYPE_SETS:
        raise ValueError(f"'{text}' has an unknown kind or set of types")

    is_optional = bool(found["optional"]) or found["role"] == "!"
    field = found["field"] or snake_case(found["name"])
    choices = int(found["choices"] or 0)
    takes_complex = types == "complex" or (is_complex_operator and types in WIDENED_TO_COMPLEX)
    return Parameter(
        found["role"], kind, found["name"], is_optional, types, choices, field, takes_complex
    )


def in_place_form(operator: Operator) -> Operator:
    first, *rest = operator.parameters
    parameters = [replace(first, role="&"), *(p for p in rest if p.field != "out")]
    return replace(operator, name=f"Inplace{operator.name}", parameters=parameters)


def parse_line(line: str, section: str) -> Iterator[Operator]:
    name, header, how, *arguments = line.split()
    head, *pairs = how.split(",")
    translation, _, op = head.partition(":")
    settings = dict(pair.split("=") for pair in pairs) | ({"op": op} if op else {})

    parameters = [parse_parameter(argument, "*" in name) for argument in arguments]
    operator = Operator(name.rstrip("*+"), header, section, translation, settings, parameters)
    yield operator
    if name.endswith("+"):
        yield in_place_form(operator)


def read_list(path: Path) -> OperatorList:
    text = re.sub(r"#.*", "", path.read_text())
    operators: list[Operator] = []
    headers, section = set(), ""
    for line in re.sub(r"\n +(?=\S)", " ", text).splitlines():
        if line.startswith("["):
            section = line.strip("[] ")
        elif line.strip():
            headers.add(line.split()[1])
            try:
                operators += [] if line.startswith("-") else parse_line(line, section)
            except ValueError as error:
                sys.exit(f"{path}: {line.split()[0]}: {error}")
    return OperatorList(operators, headers)


# ---- The struct of a translation ----


def input_field(operator: Operator, p: Parameter) -> tuple[str, str]:
    """Its name and kind."""
    kind = KINDS[p.kind].field
    return (
        ("operands", "OPERAND") if operator.is_positional and kind == "VALUE" else (p.field, kind)
    )


def output_field(operator: Operator, p: Parameter) -> tuple[str, str]:
    kind = "OUTS" if p.kind == "tensors" else "OUT"
    if p.role == ">":
        return p.field, kind
    has_out = any(other.role == ">" and other.field == "out" for other in operator.parameters)
    return ("out" if p is operator.parameters[0] and not has_out else f"{p.field}_out"), kind


def constant(value: str) -> tuple[str, str]:
    """A setting's kind of field, and its value in C."""
    if re.fullmatch(r"-?\d+", value):
        return "INTEGER", value
    return ("REAL", value) if re.match(r"-?\d", value) else ("TEXT", f'"{value}"')


def attribute(name: str, value: str) -> str:
    kind, text = constant(value)
    if kind == "INTEGER":
        return f'{{"{name}", HC_ATTR_INTS, 1, &(const int64_t){{{text}}}}}'
    return f'{{"{name}", HC_ATTR_REALS, 1, &(const double){{{text}}}}}'


def setting_fields(operator: Operator) -> Iterator[tuple[str, str, str]]:
    """The name, kind and value of each."""
    settings = dict(operator.settings)
    if "op" in settings:
        yield "op", "OP", f"&hc_op_{settings.pop('op')}"
    if not operator.is_positional:
        yield from ((name, *constant(value)) for name, value in settings.items())
    elif settings:
        items = ", ".join(attribute(name, value) for name, value in settings.items())
        yield "attrs", "ATTRS", f"{{{len(settings)}, (const hc_attr[]){{{items}}}}}"


def fields_of(operators: list[Operator]) -> dict[str, str]:
    """The kind of each field that any of a translation's operators fills."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for operator in operators:
        named = [(name, kind) for name, kind, _ in setting_fields(operator)]
        named += [input_field(operator, p) for p in operator.parameters if p.role in ("", "&")]
        named += [output_field(operator, p) for p in operator.parameters if p.role in (">", "&")]
        for name, kind in named:
            kinds[name].add(kind)

    fields = {}
    for name, found in kinds.items():
        if len(found) > 1 and frozenset(found) not in GENERAL_FIELDS:
            sys.exit(f"{operators[0].translation}: '{name}' cannot be all of {sorted(found)}")
        fields[name] = GENERAL_FIELDS.get(frozenset(found), min(found))
    return fields


def struct_name(translation: str) -> str:
    return f"hc_{translation}_arguments"


def declare_translation(translation: str, operators: list[Operator]) -> str:
    struct = struct_name(translation)
    fields = "".join(f"    {FIELD_TYPES[k]}{name};\n" for name, k in fields_of(operators).items())
    return (
        f"/* {', '.join(operator.name for operator in operators)} */\n"
        f"typedef struct {struct} {{\n{fields}}} {struct};\n"
        f"void hc_translate_{translation}(hc_emitter *e, const {struct} *a);\n"
    )


# ---- The chips' rules ----

RULES = [rule for rule in read_rules() if rule.operators]
TYPED_KINDS = ("tensor", "tensors", "scalar", "dtype")
ACL_TYPES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}  # others are alike


def describe_range(text: str) -> str:
    span, _, step = text.partition("/")
    bounds = span.split("-")
    return f"{{.low = {bounds[0]}, .high = {bounds[-1]}, .step = {step or 1}}}"


def describe_condition(rule: Rule) -> dict[str, object]:
    members: dict[str, object] = {"condition": f"HC_CONDITION_{rule.condition.upper()}"}
    if rule.condition in ("sizes", "members", "integers"):
        ranges = "".join(f"{describe_range(word)}, " for word in rule.operands)
        members |= {"ranges": f"(const hc_rule_range[]){{{ranges}{{0}}}}", "axes": rule.axes}
    elif rule.operands not in (["yes"], ["no"]):
        names = (ACL_TYPES.get(name, name.upper()) for name in rule.operands)
        members["types"] = " | ".join(f"HC_TYPE(ACL_{name})" for name in names)
    return members


def describe_rule(operator: Operator, rule: Rule) -> str:
    places = {p.name: i for i, p in enumerate(operator.parameters)}
    names = rule.arguments
    if names == ["all"]:
        names = [p.name for p in operator.parameters if p.kind in TYPED_KINDS]
    if unknown := {*names, *rule.when[:1]} - set(places):
        sys.exit(f"rules.ini: {rule.name}: {operator.name} has no argument '{unknown.pop()}'")

    members = {"rule": f"&{rule.symbol}", "parameters": hex(sum(1 << places[n] for n in names))}
    if rule.when:
        members["when"] = f"&(const hc_rule_guard){{{places[rule.when[0]]}, {rule.when[1]}}}"
    items = (members | describe_condition(rule)).items()
    return "{" + ", ".join(f".{name} = {value}" for name, value in items) + "}"


def declare_rules(operators: list[Operator]) -> str:
    used = [rule for rule in RULES if any(rule.covers(o.name) for o in operators)]
    return "".join(f"extern const hc_rule {rule.symbol};\n" for rule in used)


def check_rules(operators: list[Operator]) -> None:
    known = {"all", *(operator.name for operator in operators)}
    for rule in RULES:
        if unknown := {name.lstrip("-") for name in rule.operators} - known:
            sys.exit(f"rules.ini: {rule.name}: there is no operator {unknown.pop()}")


# ---- Entry points ----


def prototypes(operator: Operator) -> tuple[str, str]:
    formals = "".join(f"{KINDS[p.kind].c_type}{p.name}, " for p in operator.parameters)
    return (
        f"aclnnStatus {operator.symbol}GetWorkspaceSize({formals}uint64_t *workspaceSize, "
        "aclOpExecutor **executor)",
        f"aclnnStatus {operator.symbol}(void *workspace, uint64_t workspaceSize, "
        "aclOpExecutor *executor, aclrtStream stream)",
    )


def describe_parameter(operator: Operator, p: Parameter, fields: dict[str, str]) -> str:
    struct = struct_name(operator.translation)
    members = {
        "name": f'"{p.name}"',
        "kind": f"HC_PARAMETER_{KINDS[p.kind].enumerator}",
        "is_read": int(p.role != ">"),
        "is_written": int(p.role in (">", "&")),
        "is_optional": int(p.is_optional),
        "dtypes": TYPE_SETS[p.types] + (" | HC_COMPLEX" if p.takes_complex else ""),
        "is_image": int(p.types.endswith("image")),
        "choices": p.choices,
    }
    if p.role in ("", "&"):
        name, _ = input_field(operator, p)
        members |= {
            "field_kind": f"HC_FIELD_{fields[name]}",
            "field": f"offsetof({struct}, {name})",
        }
    if p.role in (">", "&"):
        members["output_field"] = f"offsetof({struct}, {output_field(operator, p)[0]})"
    return "{" + ", ".join(f".{name} = {value}" for name, value in members.items()) + "}"


def define_operator(operator: Operator, fields: dict[str, str]) -> str:
    struct, count = struct_name(operator.translation), len(operator.parameters)
    settings = ", ".join(f".{name} = {value}" for name, _, value in setting_fields(operator))
    parameters = ",\n        ".join(
        describe_parameter(operator, p, fields) for p in operator.parameters
    )
    packed = ", ".join(f"{{.{KINDS[p.kind].member} = {p.name}}}" for p in operator.parameters)
    rules = "".join(f"{describe_rule(operator, r)}, " for r in RULES if r.covers(operator.name))
    initializer = f" = {{{settings}}}" if settings else ""
    prepare, launch = prototypes(operator)
    return f"""
_Static_assert({count} <= HC_MAX_PARAMETERS, "{operator.name}");
static const {struct} {operator.name}_settings{initializer};
static const hc_aclnn_op {operator.name}_op = {{
    .name = "{operator.symbol}",
    .parameter_count = {count},
    .parameters = (const hc_parameter[]){{
        {parameters}}},
    .rules = (const hc_operator_rule[]){{{rules}{{0}}}},
    .settings = &{operator.name}_settings,
    .struct_size = sizeof({struct}),
    .translate = translate_{operator.translation},
}};
{prepare} {{
    const hc_argument packed[] = {{{packed}}};
    return hc_aclnn_prepare(__func__, &{operator.name}_op, packed, workspaceSize, executor);
}}
{launch} {{
    return hc_aclnn_launch(&{operator.name}_op, workspace, workspaceSize, executor, stream);
}}
"""


def define_translation(translation: str, operators: list[Operator]) -> str:
    fields = fields_of(operators)
    return f"""
_Static_assert(sizeof({struct_name(translation)}) <= HC_MAX_ARGUMENTS_SIZE, "{translation}");
static void translate_{translation}(hc_emitter *e, const void *arguments) {{
    hc_translate_{translation}(e, arguments);
}}
""" + "".join(define_operator(operator, fields) for operator in operators)


# ---- Files ----


def header_path(header: str) -> str:
    return f"aclnnop/{header}.h" if header.startswith("acl") else f"aclnnop/aclnn_{header}.h"


def public_header(header: str, operators: list[Operator]) -> str:
    guard = f"HOSTCANN_ACLNNOP_{header.upper()}_H"
    declarations = "".join("{};\n{};\n\n".format(*prototypes(operator)) for operator in operators)
    return f"""{NOTICE}
#ifndef {guard}
#define {guard}

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {{
#endif

{declarations}#ifdef __cplusplus
}}
#endif
#endif
"""


def section_files(section: str, operators: list[Operator]) -> dict[str, str]:
    translations: dict[str, list[Operator]] = defaultdict(list)
    for operator in operators:
        translations[operator.translation].append(operator)

    structs = f"aclnn/arguments/{section}.h"
    includes = [
        structs,
        "aclnn/rules.h",
        "api/aclnn_call.h",
        *sorted({header_path(o.header) for o in operators}),
    ]
    return {
        f"internal/{structs}": f'{NOTICE}\n#pragma once\n\n#include "aclnn/translate.h"\n\n'
        + "\n".join(declare_translation(*item) for item in translations.items()),
        f"aclnn/{section}.c": f"{NOTICE}\n"
        + "".join(f'#include "{name}"\n' for name in includes)
        + declare_rules(operators)
        + "".join(define_translation(*item) for item in translations.items()),
    }


def python_table(operators: list[Operator]) -> str:
    def row(p: Parameter) -> dict[str, object]:
        return {
            "role": p.role.strip("!"),
            "kind": p.kind,
            "name": p.name,
            "optional": p.is_optional,
            "takes_complex": p.takes_complex,
        }

    return json.dumps(
        {operator.name: [row(p) for p in operator.parameters] for operator in operators}
    )


def coverage_table(operators: list[Operator]) -> str:
    """For the coverage page, which scripts/coverage.py puts together."""
    rows = ["| Family | Operators, without the prefix `aclnn` |", "|---|---|"]
    for section in dict.fromkeys(operator.section for operator in operators):
        names = sorted(operator.name for operator in operators if operator.section == section)
        rows.append(f"| {section} | {', '.join(f'`{name}`' for name in names)} |")

    names = sorted(o.name for o in operators if any(p.takes_complex for p in o.parameters))
    rows.append(f"| for complex numbers too | {', '.join(f'`{name}`' for name in names)} |")
    return "\n".join(rows) + "\n"


def generate(listed: OperatorList) -> dict[str, str]:
    check_rules(listed.operators)
    files = {"aclnn_operators.json": python_table(listed.operators)}
    for header in listed.headers:
        declared = [operator for operator in listed.operators if operator.header == header]
        files[f"include/{header_path(header)}"] = public_header(header, declared)
    for section in {operator.section for operator in listed.operators}:
        files |= section_files(section, [o for o in listed.operators if o.section == section])
    return files


def write_files(folder: Path, files: dict[str, str]) -> None:
    """Leaves alone those that have not changed, so that they are not built again."""
    for subfolder in ("include/aclnnop", "internal/aclnn/arguments", "aclnn"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
        for path in (folder / subfolder).glob("*.[ch]"):
            if str(path.relative_to(folder)) not in files:
                path.unlink()

    for name, text in files.items():
        if not (folder / name).exists() or (folder / name).read_text() != text:
            (folder / name).write_text(text)


if __name__ == "__main__":
    write_files(Path(sys.argv[2]), generate(read_list(Path(sys.argv[1]))))
