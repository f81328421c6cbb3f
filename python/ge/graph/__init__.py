"""Graphs, which live in the C library."""

from __future__ import annotations

import weakref

from .. import _library
from .types import DataType as DataType
from .types import Format as Format


class Graph:
    def __init__(self, name: str = "graph") -> None:
        self.name = name
        self.handle: int = _library.create_graph(name)
        weakref.finalize(self, _library.destroy_graph, self.handle)
