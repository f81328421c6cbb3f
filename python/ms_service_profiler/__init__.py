"""Tracing for inference servers: `Profiler` records, and `parse` analyses."""

from .profiler import Level, MarkType, Profiler, prof_step

__all__ = ["Level", "MarkType", "Profiler", "prof_step"]
