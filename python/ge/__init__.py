"""Building graphs in Python, and compiling them to .om models."""

from ._library import GraphError as GraphError
