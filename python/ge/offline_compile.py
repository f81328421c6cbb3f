"""Compiling graphs to .om models. Failures raise GraphError."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hostcann._native import array

from . import _library
from ._library import GraphError
from .graph import Graph

_session_options: list[Mapping[str, object]] = []  # one entry while initialised


@dataclass
class GraphWithOptions:
    graph: Graph
    options: Mapping[str, object] | None = None


class ModelBuffer:
    """The bytes of an .om file: ``length`` of them, at the address ``data``."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        weakref.finalize(self, _library.destroy_model, handle)
        self.data, self.length = _library.get_model_data(handle)

    def __bytes__(self) -> bytes:
        return bytes((ctypes.c_char * self.length).from_address(self.data))


def _item(entry: GraphWithOptions) -> Any:
    if not _session_options:
        raise GraphError("call build_initialize first")
    if not isinstance(entry.graph, Graph):
        raise TypeError(f"expected a Graph from build_and_reset, not {type(entry.graph).__name__}")

    options = _library.option_array(_session_options[0], entry.options)
    return _library.BuildItem(graph=entry.graph.handle, options=options, optionCount=len(options))


def build_initialize(options: Mapping[str, object] | None = None) -> None:
    """Sets the options that every build starts from."""
    converted = _library.option_array(options)
    _library.check_options(converted, len(converted))
    _session_options[:] = [dict(options or {})]


def build_finalize() -> None:
    _session_options.clear()


def build_model(graph: Graph, options: Mapping[str, object] | None = None) -> ModelBuffer:
    return ModelBuffer(_library.build(ctypes.byref(_item(GraphWithOptions(graph, options)))))


def bundle_build_model(graphs: Sequence[GraphWithOptions]) -> ModelBuffer:
    items = [_item(entry) for entry in graphs]
    return ModelBuffer(_library.build_bundle(array(_library.BuildItem, items), len(items)))


def save_model(name: str | os.PathLike[str], model: ModelBuffer) -> None:
    """Writes ``name.om``."""
    _library.save_model(model.handle, f"{os.fspath(name)}.om")


def bundle_save_model(name: str | os.PathLike[str], model: ModelBuffer) -> None:
    """Writes ``name.om``."""
    save_model(name, model)
