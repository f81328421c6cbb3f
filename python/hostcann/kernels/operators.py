"""Custom operators as their host code describes them, and the sources written from that."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_LIST = 3  # of ops::Option
_ATTRIBUTES = {  # the type of the aclnn parameter, and how OperatorCall takes it
    "int": ("int64_t ", "number({})"),
    "float": ("double ", "number(float({}))"),
    "bool": ("bool ", "number({})"),
    "text": ("const char *", "text({})"),
    "ints": ("const aclIntArray *", "list({}, HC_LIST_OF_INTEGERS)"),
    "floats": ("const aclFloatArray *", "list({}, HC_LIST_OF_FLOATS)"),
}


class ProjectError(Exception):
    pass


@dataclass
class Port:
    name: str
    option: int
    is_list_of_choices: bool
    followed: str
    dtypes: list[int]


@dataclass
class Operator:
    name: str
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    attributes: list[tuple[str, str]] = field(default_factory=list)  # name and kind
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def ports(self) -> list[Port]:
        return self.inputs + self.outputs

    @property
    def snake_name(self) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self.name).lower()

    def variants(self) -> list[tuple[int, ...]]:
        """For each build of the kernel, the type of each port."""
        own = [port for port in self.ports if not port.followed]
        paired = [port for port in own if not port.is_list_of_choices]
        free = [port for port in own if port.is_list_of_choices]
        if len({len(port.dtypes) for port in paired}) > 1 or not all(p.dtypes for p in own):
            raise ProjectError(f"{self.name} must list as many types for each input and output")

        found = []
        rows = list(zip(*(port.dtypes for port in paired))) or [()]
        for row, choices in itertools.product(rows, itertools.product(*(p.dtypes for p in free))):
            dtypes = {port.name: dtype for port, dtype in zip(paired + free, row + choices)}
            if unknown := {port.followed for port in self.ports if port.followed} - set(dtypes):
                raise ProjectError(f"{self.name} follows {min(unknown)}, which lists no types")
            found.append(tuple(dtypes[port.followed or port.name] for port in self.ports))
        return list(dict.fromkeys(found))


@dataclass
class Project:
    operators: list[Operator] = field(default_factory=list)
    dtypes: dict[int, tuple[str, str]] = field(default_factory=dict)  # DT_ name and C++ type
    structs: dict[str, dict[str, tuple[str, int]]] = field(default_factory=dict)  # type and count
    tiling_classes: dict[str, str] = field(default_factory=dict)  # by operator, or operator_KEY


def _identifier(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise ProjectError(f"{text!r} cannot be a name in C++")
    return text


def parse(description: str) -> Project:
    """From what hostcann_describe_operators prints."""
    project = Project()
    for kind, *values in (line.split("\t") for line in description.splitlines()):
        if kind == "dtype":
            project.dtypes[int(values[0])] = values[1], values[2]
        elif kind == "field":
            owner, type_name, name, count = values
            project.structs.setdefault(owner, {})[name] = type_name.split("::")[-1], int(count)
        elif kind == "tiling":
            project.tiling_classes[values[0]] = values[1]
        elif kind == "operator":
            project.operators.append(Operator(_identifier(values[0])))
        elif kind in ("input", "output"):
            name, option, is_free, followed, *dtypes = values
            port = Port(
                _identifier(name), int(option), is_free == "1", followed, [*map(int, dtypes)]
            )
            operator = project.operators[-1]
            (operator.inputs if kind == "input" else operator.outputs).append(port)
        elif kind == "attribute":
            if values[1] not in _ATTRIBUTES:
                raise ProjectError(f"the attribute {values[0]!r} has no type")
            project.operators[-1].attributes.append((_identifier(values[0]), values[1]))
        elif kind == "setting":
            project.operators[-1].settings[values[0]] = values[1]
    return project


# ---- The kernel's side ----


def _struct_lines(project: Project, name: str, done: set[str]) -> Iterator[str]:
    """After those of the structs in it."""
    if name in done:
        return
    done.add(name)
    fields = project.structs.get(name, {})
    for type_name, _ in fields.values():
        if type_name in project.structs:
            yield from _struct_lines(project, type_name, done)

    yield f"struct {name} {{"
    for member, (type_name, count) in fields.items():
        yield f"    {type_name} {member}{f'[{count}]' if count else ''};"
    yield "};"


def kernel_prelude(project: Project, operator: Operator, dtypes: tuple[int, ...]) -> str:
    """What a kernel takes for granted: its tensors' types, and its tiling data's structs."""
    lines = ['#include "kernel_operator.h"']
    lines += [f"#define {name} {number}" for number, (name, _) in project.dtypes.items()]
    for port, dtype in {port.name.upper(): d for port, d in zip(operator.ports, dtypes)}.items():
        if dtype not in project.dtypes:
            raise ProjectError(f"{operator.name} lists the type {dtype}, which kernels do not have")
        constant, type_name = project.dtypes[dtype]
        lines += [f"#define DTYPE_{port} {type_name}", f"#define ORIG_DTYPE_{port} {constant}"]

    done: set[str] = set()
    for owner, name in project.tiling_classes.items():
        if re.fullmatch(rf"{operator.name}(_\d+)?", owner):
            lines += _struct_lines(project, name, done)
        if owner == operator.name:
            lines.append(f"using hostcann_default_tiling = {name};")
    return "\n".join(lines) + "\n"


def variant_symbol(operator: Operator, index: int) -> str:
    return f"hostcann_{operator.name}_{index}"


def variant_entry(operator: Operator, index: int, function: str) -> str:
    """Only the preprocessor knows whether the kernel is a template that tiling keys choose from."""
    call = f"hostcann::call_for_operator<{len(operator.ports) + 2}>"
    kernel, symbol = _identifier(function), variant_symbol(operator, index)
    return f"""\
extern "C" [[gnu::visibility("default")]] auto {symbol}(uint64_t key) -> void (*)() {{
#ifdef HOSTCANN_TEMPLATE_KEYS
    auto call = []<uint64_t... Values> {{ {call}({kernel}<Values...>); }};
    using Call = decltype(call);
    return hostcann::keys::Instances<hostcann_declared, hostcann_selected, Call>::find(key);
#else
    (void)key;
    return [] {{ {call}({kernel}); }};
#endif
}}
"""


# ---- The aclnn side ----


def _argument(name: str) -> str:
    return f"{name}_"


def _first_prototype(operator: Operator) -> str:
    def tensor(port: Port) -> str:
        return f"const aclTensor{'List' * (port.option == _LIST)} *{_argument(port.name)}"

    # An output with an input's name is written in place, and is given once.
    input_names = {port.name for port in operator.inputs}
    parameters = [tensor(port) for port in operator.inputs]
    parameters += [_ATTRIBUTES[kind][0] + _argument(name) for name, kind in operator.attributes]
    parameters += [tensor(port) for port in operator.outputs if port.name not in input_names]
    parameters += ["uint64_t *workspaceSize", "aclOpExecutor **executor"]
    return f"aclnnStatus aclnn{operator.name}GetWorkspaceSize({', '.join(parameters)})"


def _second_prototype(operator: Operator) -> str:
    parameters = "void *workspace, uint64_t workspaceSize, aclOpExecutor *executor"
    return f"aclnnStatus aclnn{operator.name}({parameters}, aclrtStream stream)"


def header(operator: Operator) -> str:
    return f"""\
#pragma once

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {{
#endif

{_first_prototype(operator)};
{_second_prototype(operator)};

#ifdef __cplusplus
}}
#endif
"""


def _functions(operator: Operator) -> Iterator[str]:
    name, variants = operator.name, operator.variants()
    for index in range(len(variants)):
        yield f"hostcann::Entry {variant_symbol(operator, index)}(uint64_t tiling_key);"

    yield f"{_first_prototype(operator)} {{"
    yield "    static const std::vector<hostcann::Variant> variants = {"
    for index, dtypes in enumerate(variants):
        yield f"        {{{variant_symbol(operator, index)}, {{{', '.join(map(str, dtypes))}}}}},"
    yield "    };"
    yield f'    auto *call = new hostcann::OperatorCall("{name}");'
    yield from (f"    call->input({_argument(port.name)});" for port in operator.inputs)
    yield from (f"    call->output({_argument(port.name)});" for port in operator.outputs)
    for attribute, kind in operator.attributes:
        yield f"    call->{_ATTRIBUTES[kind][1].format(_argument(attribute))};"
    names = f'__func__, "aclnn{name}"'
    yield f"    return call->prepare(call, variants, {names}, workspaceSize, executor);"
    yield "}"

    yield f"{_second_prototype(operator)} {{"
    yield "    return hc_asc_executor_launch(__func__, workspace, workspaceSize, executor, stream);"
    yield "}"


def aclnn_source(project: Project) -> str:
    lines = ['#include "aclnn/acl_meta.h"', '#include "parts/custom_operator.h"']
    lines += ["#pragma GCC visibility push(default)", 'extern "C" {']
    lines += (line for operator in project.operators for line in _functions(operator))
    return "\n".join([*lines, "}", ""])
