"""CuPy's arrays where there is a GPU, and NumPy's elsewhere."""

import dataclasses
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = Any  # NumPy's or CuPy's
Holder = TypeVar("Holder")

try:
    import cupy

    HAS_GPU = bool(cupy.cuda.runtime.getDeviceCount())
except (ImportError, RuntimeError):
    HAS_GPU = False
xp: Any = cupy if HAS_GPU else np


def device_name() -> str:
    return str(xp.cuda.runtime.getDeviceProperties(0)["name"].decode()) if HAS_GPU else "CPU"


def address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def wait() -> None:
    if HAS_GPU:
        xp.cuda.runtime.deviceSynchronize()


def to_host(array: Array) -> Array:
    return array if isinstance(array, np.ndarray) else array.get()


def norm(vector: Array) -> float:
    return float((abs(vector) ** 2).sum() ** 0.5)


def moved(item: Holder, move: Callable[[Array], Array]) -> Holder:
    """Applies `move` to each array of a dataclass, and of the dataclasses in its fields."""
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        names = [field.name for field in dataclasses.fields(item)]
        return dataclasses.replace(item, **{n: moved(getattr(item, n), move) for n in names})
    result: Holder = move(item) if isinstance(item, np.ndarray | xp.ndarray) else item
    return result
