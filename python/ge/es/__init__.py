"""The graph builder."""

from .graph_builder import GraphBuilder as GraphBuilder
from .graph_builder import TensorHolder as TensorHolder
