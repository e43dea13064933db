"""The kinds of array that Krait takes and gives back. It imports only the libraries in use."""

import importlib.util
import sys
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from krait._ranks import ALONE, Ranks

Array = Any
Scalar = np.dtype[Any]

DLPACK_CPU = 1


class Kind:
    """NumPy's arrays. Its subclasses are for those of other libraries."""

    on_gpu = False
    library: Any = np

    def take(self, given: Any) -> Array:
        """The caller's array, as one of this library."""
        return np.asarray(given)

    def give(self, array: Array, like: Any) -> Array:
        """The reverse of take(like)."""
        return array

    def dtype(self, array: Array) -> Scalar:
        return array.dtype  # type: ignore[no-any-return]

    def packed(self, array: Array, dtype: DTypeLike) -> Array:
        """In C order, and copied only if that takes it."""
        return np.require(array, dtype, ["C", "A"])

    def empty(self, shape: tuple[int, ...], dtype: Scalar, like: Array) -> Array:
        return self.library.empty(shape, dtype)

    def copy(self, array: Array) -> Array:
        return self.library.array(array, copy=True)

    def to_host(self, array: Array) -> Array:
        return array

    def from_host(self, array: Array, like: Array) -> Array:
        """A NumPy array, as one of this library on the device of `like`."""
        return array

    def nonzero(self, array: Array) -> tuple[Array, ...]:
        return tuple(array.nonzero())

    def gpu(self, array: Array) -> int | None:
        return None

    def stream(self, array: Array) -> int:
        """The CUDA stream that is current for the array's GPU; 0 for the default one."""
        return 0

    def wait_for(self, array: Array) -> None:
        """Returns when the work on that stream is done."""


class CuPy(Kind):
    on_gpu = True

    @property
    def library(self) -> Any:
        return importlib.import_module("cupy")

    def take(self, given: Any) -> Array:
        return given

    def packed(self, array: Array, dtype: DTypeLike) -> Array:
        return array.astype(dtype, order="C", copy=False)

    def empty(self, shape: tuple[int, ...], dtype: Scalar, like: Array) -> Array:
        with like.device:
            return self.library.empty(shape, dtype)

    def to_host(self, array: Array) -> Array:
        return array.get()

    def from_host(self, array: Array, like: Array) -> Array:
        with like.device:
            return self.library.asarray(array)

    def gpu(self, array: Array) -> int:
        return int(array.device.id)

    def stream(self, array: Array) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)

    def wait_for(self, array: Array) -> None:
        sys.modules["cupy"].cuda.get_current_stream(array.device.id).synchronize()


class TorchOnCpu(Kind):
    def take(self, given: Any) -> Array:
        return (given.float() if given.dtype == sys.modules["torch"].bfloat16 else given).numpy(
            force=True
        )

    def give(self, array: Array, like: Any) -> Array:
        return sys.modules["torch"].from_numpy(array)


class TorchOnGpu(Kind):
    on_gpu = True

    @property
    def library(self) -> Any:
        return importlib.import_module("torch")

    def take(self, given: Any) -> Array:
        return given.detach()

    def dtype(self, array: Array) -> Scalar:
        return np.dtype(str(array.dtype).removeprefix("torch.").replace("bfloat16", "float32"))

    def packed(self, array: Array, dtype: DTypeLike) -> Array:
        converted = array.to(getattr(sys.modules["torch"], np.dtype(dtype).name))
        return converted.resolve_conj().resolve_neg().contiguous()

    def empty(self, shape: tuple[int, ...], dtype: Scalar, like: Array) -> Array:
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.name))

    def copy(self, array: Array) -> Array:
        return array.clone()

    def to_host(self, array: Array) -> Array:
        return TORCH_ON_CPU.take(array)

    def from_host(self, array: Array, like: Array) -> Array:
        return self.library.as_tensor(array, device=like.device)

    def nonzero(self, array: Array) -> tuple[Array, ...]:
        return tuple(array.nonzero(as_tuple=True))

    def gpu(self, array: Array) -> int:
        return int(array.device.index)

    def stream(self, array: Array) -> int:
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)

    def wait_for(self, array: Array) -> None:
        sys.modules["torch"].cuda.current_stream(array.device).synchronize()


class ThroughDlpack(Kind):
    """Any other library's arrays, which travel as NumPy's, CuPy's or PyTorch's."""

    def take(self, given: Any) -> Array:
        return self.library.from_dlpack(given)

    def give(self, array: Array, like: Any) -> Array:
        if not hasattr(like, "__array_namespace__"):
            return array
        return like.__array_namespace__().from_dlpack(array)


class ThroughCuPy(ThroughDlpack, CuPy):
    pass


class ThroughTorch(ThroughDlpack, TorchOnGpu):
    pass


NUMPY, CUPY, TORCH_ON_CPU, TORCH_ON_GPU = Kind(), CuPy(), TorchOnCpu(), TorchOnGpu()


def is_of(module: str, name: str, thing: object) -> bool:
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], name))


def kind_of(array: Any) -> Kind:
    if isinstance(array, np.ndarray):
        return NUMPY
    if is_of("cupy", "ndarray", array):
        return CUPY
    if is_of("torch", "Tensor", array):
        return TORCH_ON_GPU if array.is_cuda else TORCH_ON_CPU
    if not hasattr(array, "__dlpack_device__"):
        return NUMPY
    if array.__dlpack_device__()[0] == DLPACK_CPU:
        return ThroughDlpack()
    return ThroughCuPy() if importlib.util.find_spec("cupy") else ThroughTorch()


def dtype_of(given: Any) -> Scalar:
    kind = kind_of(given)
    return kind.dtype(kind.take(given))


def from_host_like(array: Array, model: Any) -> Array:
    """A NumPy array, in the library and on the device of one of the caller's arrays."""
    kind = kind_of(model)
    return kind.give(kind.from_host(array, kind.take(model)), model)


def joined(parts: Sequence[Array]) -> Array:
    """An array from itself, or from its real and its imaginary part."""
    return parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1]


def scalar_for(*dtypes: DTypeLike) -> Scalar:
    """The one of Krait's four scalars that suits such entries. Integers count as double."""
    common = np.result_type(*dtypes)
    if common.kind not in "biufc":
        raise TypeError(f"Krait needs arrays of numbers, but was given one of {common}")
    if common.kind == "c":
        return np.dtype(np.complex64 if common.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if common.kind == "f" and common.itemsize <= 4 else np.float64)


def require_castable(own: Scalar, dtype: Scalar, what: str) -> None:
    if own != dtype and scalar_for(own).kind == "c" and dtype.kind != "c":
        raise TypeError(
            f"{what} is complex, but the solver is real; make the solver with dtype=complex"
        )


def _largest_entries(kind: Kind, array: Array) -> Array:
    """On the host, the largest finite magnitude along the last axis."""
    library = kind.library
    return kind.to_host(library.amax(library.where(library.isfinite(array), abs(array), 0), -1))


def _require_in_range(sizes: Array, dtype: Scalar, what: str) -> None:
    limits = np.finfo(dtype)
    beyond = np.extract((sizes > limits.max) | ((sizes > 0) & (sizes < limits.tiny)), sizes)
    if len(beyond):
        is_single = limits.bits == 32
        raise ValueError(
            f"the largest entry of {what} is {np.format_float_scientific(beyond[0], 2, trim='-')}, "
            f"which is too {'large' if beyond[0] > 1 else 'small'} for "
            + ("single precision. Use double precision, or scale it" if is_single else "a double")
        )


def as_scalar(kind: Kind, array: Array, dtype: Scalar, what: str, ranks: Ranks = ALONE) -> Array:
    """The values of a matrix, or a vector in each row, as a packed array of `dtype`.

    To drop an imaginary part, or to round a matrix or a vector to zero or to infinity, would make
    another problem, and so is an error. All ranks must call it together.
    """
    return parts_as_scalar(kind, [array], dtype, what, ranks)[0]


def parts_as_scalar(
    kind: Kind, parts: Sequence[Array], dtype: Scalar, what: str, ranks: Ranks
) -> list[Array]:
    """As as_scalar(), for the parts of one whole. A part that is listed twice stays one array."""
    distinct = {id(part): part for part in parts}
    owns = [kind.dtype(part) for part in distinct.values()]
    with ranks:
        for own in owns:
            require_castable(own, dtype, what)
    narrows = any(own.kind in "fc" and np.finfo(own).bits > np.finfo(dtype).bits for own in owns)
    if ranks.largest(narrows):
        filled = [part for part in distinct.values() if narrows and 0 not in part.shape]
        sizes = reduce(np.maximum, (_largest_entries(kind, part) for part in filled), np.zeros(()))
        _require_in_range(ranks.largest(sizes), dtype, what)
    packed = {key: kind.packed(part, dtype) for key, part in distinct.items()}
    return [packed[id(part)] for part in parts]


def by_rows(
    kind: Kind, array: Array, length: int, dtype: Scalar, what: str, ranks: Ranks = ALONE
) -> Array:
    """A vector, or an array with one in each column, as a packed array with one in each row."""
    with ranks:
        if array.ndim not in (1, 2) or array.shape[0] != length:
            raise ValueError(
                f"{what} must have the shape ({length},) or ({length}, k), "
                f"but has {tuple(array.shape)}"
            )
    rows = array.reshape(1, length) if array.ndim == 1 else array.T
    return as_scalar(kind, rows, dtype, what, ranks)
