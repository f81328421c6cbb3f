"""Building a graph by calling operators on tensors. Mistakes raise GraphError at the call."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from hostcann._native import array, enumerator

from .. import _library
from .._library import GraphError
from ..graph import DataType, Format, Graph

_INTEGER_NAMES = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
_INTEGERS = {DataType[f"DT_{name.upper()}"]: np.iinfo(name) for name in _INTEGER_NAMES}
_FROM_NUMPY = {
    "float16": DataType.DT_FLOAT16,
    "float32": DataType.DT_FLOAT,
    "float64": DataType.DT_DOUBLE,
    "bfloat16": DataType.DT_BF16,
    "bool": DataType.DT_BOOL,
    **{limits.dtype.name: data_type for data_type, limits in _INTEGERS.items()},
}
_FLOATS = {DataType.DT_FLOAT, DataType.DT_FLOAT16, DataType.DT_BF16, DataType.DT_DOUBLE}


def operator_names() -> list[str]:
    """The names that GraphBuilder.op accepts."""
    return list(itertools.takewhile(bool, map(_library.operator_name, itertools.count())))


def _value_info(data_type: int, shape: Sequence[int]) -> Any:
    if len(shape) > _library.MAX_RANK:
        raise GraphError(f"the shape {list(shape)} has more than {_library.MAX_RANK} dimensions")
    return ctypes.byref(_library.ValueInfo(type=data_type, rank=len(shape), dims=tuple(shape)))


def _attribute(name: str, value: Any, keep_alive: list[Any]) -> Any:
    data: Any = np.ravel(value)
    if isinstance(value, str):
        kind, data = "HC_ATTRIBUTE_STRING", np.frombuffer(value.encode() + b"\0", np.uint8)
    elif data.dtype.kind in "biu" or data.size == 0:
        kind, data = "HC_ATTRIBUTE_INT64", data.astype(np.int64)
    else:
        kind, data = "HC_ATTRIBUTE_DOUBLE", data.astype(np.float64)

    keep_alive.append(data)
    return _library.Attribute(
        name=name.encode(), kind=enumerator(kind), count=data.size, data=data.ctypes.data
    )


def _binary(op: str, reflected: bool = False) -> Callable[[TensorHolder, Any], TensorHolder]:
    def apply(self: TensorHolder, other: Any) -> TensorHolder:
        operands = (other, self) if reflected else (self, other)
        result: TensorHolder = self.builder.op(op, *operands)
        return result

    return apply


class TensorHolder:
    """A value in a graph that is being built."""

    __array_ufunc__ = None  # so that `array + tensor` comes to us

    def __init__(self, builder: GraphBuilder, graph: Graph, value: int) -> None:
        self.builder, self.graph, self.value = builder, graph, value
        info = _library.ValueInfo()
        _library.get_value_info(graph.handle, value, ctypes.byref(info))
        self.data_type = DataType(info.type)
        self.shape: list[int] = info.dims[: info.rank]

    def __repr__(self) -> str:
        return f"TensorHolder({self.data_type.name}, {self.shape})"

    def __neg__(self) -> TensorHolder:
        result: TensorHolder = self.builder.op("Neg", self)
        return result

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", True)


class GraphBuilder:
    def __init__(self, name: str = "graph") -> None:
        self.name = name
        self._graph = Graph(name)

    def create_input(
        self,
        index: int,
        name: str | None = None,
        data_type: DataType = DataType.DT_FLOAT,
        shape: Sequence[int] = (),
        format: Format = Format.FORMAT_ND,
    ) -> TensorHolder:
        info = _value_info(data_type, shape)
        value = _library.add_input(
            self._graph.handle, index, name or f"input_{index}", info, format
        )
        return TensorHolder(self, self._graph, value)

    def create_constant(self, values: Any, data_type: DataType | None = None) -> TensorHolder:
        """Copies a NumPy array, which keeps its type unless one is given.

        Python floats, alone or in lists, become float32.
        """
        data = np.asarray(values, order="C")
        data = data.astype(data.dtype.newbyteorder("="), copy=False)
        if data.dtype.name not in _FROM_NUMPY:
            raise GraphError(f"a constant cannot be of type {data.dtype}")
        if data_type is None and data.dtype == np.float64 and not hasattr(values, "dtype"):
            data_type = DataType.DT_FLOAT

        info = _value_info(_FROM_NUMPY[data.dtype.name], data.shape)
        value = _library.add_constant(self._graph.handle, info, data.ctypes.data, data.nbytes)
        constant = TensorHolder(self, self._graph, value)
        return constant if data_type is None else self.op("Cast", constant, to=data_type)

    def op(
        self, op: str, *inputs: Any, name: str | None = None, outputs: int = 1, **attrs: Any
    ) -> Any:
        """Adds the operator of that name, and gives its output, or a list if ``outputs`` > 1.

        Inputs may be tensors, arrays, numbers, or None for an optional one. Other keywords are
        the operator's attributes.
        """
        like = next((x.data_type for x in inputs if isinstance(x, TensorHolder)), None)
        values = [_library.NO_VALUE if x is None else self._tensor(x, like).value for x in inputs]
        keep_alive: list[Any] = []
        attributes = [_attribute(key, value, keep_alive) for key, value in attrs.items()]

        node = _library.Node(
            op=op.encode(),
            name=name.encode() if name else None,
            inputs=array(ctypes.c_int64, values),
            inputCount=len(values),
            attributes=array(_library.Attribute, attributes),
            attributeCount=len(attributes),
            outputCount=outputs,
        )

        results = (ctypes.c_int64 * outputs)()
        _library.add_node(self._graph.handle, ctypes.byref(node), results)
        tensors = [TensorHolder(self, self._graph, value) for value in results]
        return tensors[0] if outputs == 1 else tensors

    def set_graph_output(self, tensor: TensorHolder, index: int) -> None:
        _library.set_output(self._graph.handle, index, self._tensor(tensor, None).value)

    def build_and_reset(self, outputs: Sequence[TensorHolder] = ()) -> Graph:
        """Gives the graph, and starts an empty one."""
        for index, tensor in enumerate(outputs):
            self.set_graph_output(tensor, index)
        graph, self._graph = self._graph, Graph(self.name)
        return graph

    def _tensor(self, x: Any, like: DataType | None) -> TensorHolder:
        if isinstance(x, TensorHolder):
            if x.graph is not self._graph:
                raise GraphError(f"{x} belongs to another graph, or to one that is already built")
            return x

        # A plain number takes the type of the tensor beside it, where that can hold it.
        return self.create_constant(x, like if _can_hold(like, x) else None)


def _can_hold(data_type: DataType | None, x: Any) -> bool:
    if data_type in _INTEGERS:
        return type(x) is int and _INTEGERS[data_type].min <= x <= _INTEGERS[data_type].max
    return data_type in _FLOATS and type(x) in (int, float)
