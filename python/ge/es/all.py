"""Every operator as a function: ``from ge.es.all import Conv, Relu``."""

from __future__ import annotations

from typing import Any, Callable

from .._library import GraphError
from .graph_builder import TensorHolder, operator_names

__all__ = operator_names()


def __getattr__(op: str) -> Callable[..., Any]:
    if op not in __all__:
        raise AttributeError(f"there is no operator {op!r}")

    def apply(*inputs: Any, **keywords: Any) -> Any:
        for x in inputs:
            if isinstance(x, TensorHolder):
                return x.builder.op(op, *inputs, **keywords)
        raise GraphError(f"{op} needs a tensor among its inputs; use GraphBuilder.op otherwise")

    apply.__name__ = op
    return apply
