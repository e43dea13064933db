"""The kinds of array that Krait takes and gives back. It imports only the libraries in use."""

import importlib.util
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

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

    def nonzero(self, array: Array) -> tuple[Array, ...]:
        return tuple(array.nonzero())

    def gpu(self, array: Array) -> int | None:
        return None

    def stream(self, array: Array) -> int:
        """The CUDA stream that is current for the array's GPU; 0 for the default one."""
        return 0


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
        return sys.modules["cupy"].empty(shape, dtype)

    def to_host(self, array: Array) -> Array:
        return array.get()

    def gpu(self, array: Array) -> int:
        return int(array.device.id)

    def stream(self, array: Array) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)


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
        return array.numpy(force=True)

    def nonzero(self, array: Array) -> tuple[Array, ...]:
        return tuple(array.nonzero(as_tuple=True))

    def gpu(self, array: Array) -> int:
        return int(array.device.index)

    def stream(self, array: Array) -> int:
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)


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


def scalar_for(*dtypes: DTypeLike) -> Scalar:
    """The one of Krait's four scalars that suits such entries. Integers count as double."""
    common = np.result_type(*dtypes)
    if common.kind not in "biufc":
        raise TypeError(f"Krait needs arrays of numbers, but was given one of {common}")
    if common.kind == "c":
        return np.dtype(np.complex64 if common.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if common.kind == "f" and common.itemsize <= 4 else np.float64)


def as_scalar(kind: Kind, array: Array, dtype: Scalar, what: str) -> Array:
    """Packed, and never at the cost of its imaginary part."""
    own = kind.dtype(array)
    if own != dtype and scalar_for(own).kind == "c" and dtype.kind != "c":
        raise TypeError(
            f"{what} is complex, but the solver is real; make the solver with dtype=complex"
        )
    return kind.packed(array, dtype)


def by_rows(kind: Kind, array: Array, length: int, dtype: Scalar, what: str) -> Array:
    """A vector, or an array with one in each column, as a packed array with one in each row."""
    if array.ndim not in (1, 2) or array.shape[0] != length:
        raise ValueError(
            f"{what} must have the shape ({length},) or ({length}, k), but has {tuple(array.shape)}"
        )
    return as_scalar(kind, array.reshape(1, length) if array.ndim == 1 else array.T, dtype, what)
