from collections.abc import Callable
from typing import Any

version: str

class Session:
    def __init__(self, options: str, ranks: object | None, is_tunable: bool, /) -> None: ...
    @property
    def gpu(self) -> int: ...
    def unused_options(self) -> list[str]: ...
    def known_options(self) -> set[str]: ...
    def profile(self) -> str: ...
    @staticmethod
    def close_idle_device() -> None: ...

class Matrix:
    @staticmethod
    def from_entries(
        session: Session,
        is_csr: bool,
        first: Any,
        columns: Any,
        values: Any,
        rows: int,
        width: int,
        block_size: int,
        symmetry: int,
        stream: int,
        /,
    ) -> Matrix: ...
    @staticmethod
    def from_functions(
        session: Session,
        apply: Callable[..., Any],
        apply_transpose: Callable[..., Any] | None,
        sample: Any,
        rows: int,
        width: int,
        /,
    ) -> Matrix: ...
    @property
    def local_shape(self) -> tuple[int, int]: ...
    def set_values(self, arrays: list[Any], stream: int, /) -> None: ...
    def set_near_null_space(self, vectors: Any, stream: int, /) -> None: ...

class Solver:
    def __init__(self, matrix: Matrix, options: str, /) -> None: ...
    def set_matrix(self, matrix: Matrix, /) -> None: ...
    def set_residual_scale(self, scale: float, /) -> None: ...
    def precondition_with(self, matrix: Matrix, is_inverse: bool, /) -> None: ...
    def set_null_space(self, vectors: Any, of_transpose: bool, stream: int, /) -> None: ...
    def set_fields(self, named_rows: list[tuple[str, Any]], /) -> None: ...
    def set_up(self, stream: int, /) -> None: ...
    def description(self, as_json: bool) -> str: ...
    def solve(
        self,
        b: Any,
        x: Any,
        has_guess: bool,
        transposed: bool,
        monitor: Callable[[int, float], object] | None,
        listener: Callable[..., object] | None,
        stream: int,
        /,
    ) -> list[tuple[str, int, float, float, str, list[float], float]]: ...
    def apply(self, b: Any, x: Any, transposed: bool, stream: int, /) -> None: ...

def solve_batch(
    session: Session,
    offsets: Any,
    columns: Any,
    options: str,
    values: Any,
    b: Any,
    x: Any,
    results: list[Any],
    stream: int,
    /,
) -> None: ...
def reason_name(reason: int, /) -> str: ...
def run_krait_solve(command: list[bytes], /) -> int: ...
