"""Solver.solve_batch()"""

import numpy as np

from krait import _core, _options
from krait._arrays import Array, Scalar, as_scalar, kind_of
from krait._matrices import Entries
from krait._pattern import Pattern
from krait._results import BatchResult


def _as_csr(pattern: Entries) -> tuple[Array, Array, Array]:
    """On the host: offsets, columns, and the order that the values need, or None."""
    first, columns = map(pattern.kind.to_host, pattern.indices())
    if pattern.is_csr:
        return first, columns, None
    order = np.argsort(first, kind="stable")
    return np.searchsorted(first[order], np.arange(pattern.shape[0] + 1)), columns[order], order


def solve_batch(
    session: _core.Session,
    pattern: Pattern,
    dtype: Scalar,
    options: _options.Options,
    values: Array,
    b: Array,
    x0: Array,
) -> tuple[Array, BatchResult]:
    rows, width = pattern.entries.shape
    if rows != width:
        raise ValueError(f"a batch needs square matrices, but these have the shape {rows, width}")
    kind = kind_of(b)
    offsets, columns, order = _as_csr(pattern.entries)
    count = len(b)

    def taken(given: Array, what: str) -> Array:
        if kind_of(given).on_gpu != kind.on_gpu:
            raise ValueError(f"{what} and b must both be on the GPU, or both on the host")
        array = kind.take(given)
        if array.ndim != 2 or len(array) != count:
            raise ValueError(
                f"{what} must have a row for each of {count} systems, "
                f"but has the shape {tuple(array.shape)}"
            )
        return array

    def vectors(given: Array, what: str) -> Array:
        array = taken(given, what)
        if array.shape[1] != rows:
            raise ValueError(
                f"{what} must have the shape {count, rows}, but has {tuple(array.shape)}"
            )
        return as_scalar(kind, array, dtype, what)

    right_sides = vectors(b, "b")
    entries = pattern.in_order(kind, taken(values, "values"))
    entries = as_scalar(kind, entries if order is None else entries[:, order], dtype, "a matrix")
    x = kind.empty((count, rows), dtype, right_sides)
    if x0 is not None:
        x[...] = vectors(x0, "x0")
    defaults = {
        "ksp_rtol": _options.default_tolerance(dtype),
        "ksp_initial_guess_nonzero": x0 is not None,
    }
    chosen = {name: value for name, value in _options.of_solver(options).items() if value != "auto"}
    text = _options.as_text({**defaults, **chosen})
    result = BatchResult(np.empty(count, np.intc), np.empty(count, np.intc), np.empty(count))
    arrays = [result.codes, result.iterations, result.true_residual_norms]
    _core.solve_batch(
        session, offsets, columns, text, entries, right_sides, x, arrays, kind.stream(x)
    )
    return kind.give(x, b), result
