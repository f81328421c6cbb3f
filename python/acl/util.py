"""Between Python objects and addresses, and threads for callbacks.

An address is good only while the object that it came from is alive.
"""

from __future__ import annotations

import ctypes
import math
import threading
from collections.abc import Sequence
from typing import Any, Callable

_INVALID_PARAM = 100000
_STOP_GRACE_SECONDS = 0.5
_STOP_PATIENCE_SECONDS = 5.0

_threads: dict[int, threading.Thread] = {}


def _memory_at(ptr: int, size: int) -> Any:
    if size < 0 or (not ptr and size):
        raise ValueError(f"cannot read {size} bytes at address {ptr}")
    return (ctypes.c_char * size).from_address(ptr) if size else bytearray()


def bytes_to_ptr(data: bytes | bytearray) -> int:
    if isinstance(data, bytes):
        return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0
    return ctypes.addressof((ctypes.c_char * len(data)).from_buffer(data))


def ptr_to_bytes(ptr: int, size: int) -> bytes:
    return bytes(_memory_at(ptr, size))


def numpy_to_ptr(values: Any) -> int:
    if not values.flags.c_contiguous:
        raise ValueError("the array is not contiguous; use numpy_contiguous_to_ptr")
    return int(values.ctypes.data)


def numpy_contiguous_to_ptr(values: Any) -> tuple[int, Any]:
    """Also gives the array that the address belongs to, which may be a copy."""
    contiguous = values if values.flags.c_contiguous else values.copy(order="C")
    return numpy_to_ptr(contiguous), contiguous


def ptr_to_numpy(ptr: int, shape: Sequence[int], type_number: int) -> Any:
    """A view of the memory. ``type_number`` is NumPy's: 11 is float32."""
    import numpy as np

    types = {np.dtype(code).num: np.dtype(code) for code in "?bBhHiIlLqQefdFD"}
    if type_number not in types:
        raise ValueError(f"{type_number} is not the number of a NumPy numeric type")

    dtype = types[type_number]
    return np.frombuffer(_memory_at(ptr, math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def start_thread(fn: Callable[[Any], object], args: Any) -> tuple[int, int]:
    """Runs ``fn(args)`` on a new thread, whose id suits rt.subscribe_report."""
    thread = threading.Thread(target=fn, args=(args,), daemon=True)
    thread.start()
    thread_id = thread.ident or 0
    _threads[thread_id] = thread
    return thread_id, 0


def stop_thread(thread_id: int) -> int:
    """Gives the thread a moment to return, then raises SystemExit in it."""
    thread = _threads.pop(thread_id, None)
    if thread is None:
        return _INVALID_PARAM

    thread.join(_STOP_GRACE_SECONDS)
    if thread.is_alive():
        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in(ctypes.c_ulong(thread_id), ctypes.py_object(SystemExit))
        thread.join(_STOP_PATIENCE_SECONDS)
    return _INVALID_PARAM if thread.is_alive() else 0
