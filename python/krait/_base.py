"""What the linear solver and the eigensolver share."""

import json
from typing import Any

from numpy.typing import DTypeLike

from krait import _core, _options
from krait._arrays import Array, Scalar, as_scalar, by_rows, kind_of, scalar_for
from krait._matrices import SYMMETRIES, Entries, Symmetry, entries_of
from krait._operators import Product, is_operator, operator_from
from krait._ranks import Ranks
from krait._turns import Turns


class SolverBase:
    """A session of the library, with the caller's matrices in it."""

    shape: tuple[int, int]
    """The lengths of A x and of x, on this rank."""
    dtype: Scalar
    _solver: _core.Solver | _core.EigenSolver
    _is_tunable = True  # by KRAIT_OPTIONS

    @property
    def uses_gpu(self) -> bool:
        return self._session.gpu >= 0

    def description(self) -> str:
        """What -ksp_view or -eps_view would print, with what `auto` has chosen and why."""
        with self._turns.to_read():
            return self._solver.description(False)

    def describe(self) -> dict[str, Any]:
        """The same facts as nested dicts and lists, such as `["pc"]["levels"]`."""
        with self._turns.to_read():
            return dict(json.loads(self._solver.description(True)))

    def profile(self) -> dict[str, Any]:
        """The times, flops and copies of each event so far. It needs `profile=True`."""
        with self._turns.to_read():
            return dict(json.loads(self._session.profile() or "{}"))

    def _open(
        self,
        A: Any,
        symmetry: Symmetry,
        dtype: DTypeLike | None,
        profile: bool,
        comm: Any,
        options: _options.Options,
    ) -> Entries | None:
        """Starts the session on the GPU that holds A. Returns A's entries, if it is stored."""
        if is_operator(A) and not hasattr(A, "shape"):
            raise TypeError("a function needs a shape to serve as A; make it a LinearOperator")
        self._ranks = Ranks(comm)
        with self._ranks:
            if symmetry not in SYMMETRIES:
                raise ValueError(f"symmetry must be one of {SYMMETRIES}, but is {symmetry!r}")
            if symmetry and is_operator(A):
                raise TypeError("a symmetry is for a stored triangle, not for an operator")
            entries = None if is_operator(A) else entries_of(A)
        self.dtype = scalar_for(dtype or (entries.dtype if entries else getattr(A, "dtype", float)))
        self._turns = Turns()
        self._symmetry = symmetry
        self._products: list[Product] = []

        wishes: dict[str, _options.Value] = {"log_collect": profile or None}
        if entries and "device" not in options:
            wishes["cuda_set_device"] = entries.kind.gpu(entries.values)
        self._session = _core.Session(
            _options.as_text({**wishes, **_options.of_context(options)}),
            self._ranks.join(),
            self._is_tunable,
        )
        return entries

    def _import_system(
        self, A: Any, block_size: int | None, near_null_space: Array, nodes: Array
    ) -> None:
        """A is an operator or Entries. `nodes` has the points of a solid, or is None."""
        if nodes is not None:
            block_size = self._axes_of_solid(nodes, A.shape[0], block_size)
        self._block_size = block_size or (A.block_size if isinstance(A, Entries) else 1)
        self._matrix = self._import(A, A.shape, self._symmetry)
        self.shape = self._matrix.local_shape
        if near_null_space is not None:
            self._matrix.set_near_null_space(*self._space(near_null_space, 1, "near_null_space"))
        elif nodes is not None:
            self._matrix.set_rigid_body_modes(nodes, kind_of(nodes).stream(nodes))

    def _precondition(self, pmat: Any, inverse: Any, width: int) -> None:
        """Either may be None. `width` is that of the whole of A."""
        if pmat is not None:
            self._solver.precondition_with(self._import_pmat(pmat), False)
        if inverse is not None:
            self._solver.precondition_with(self._import(inverse, (self.shape[1], width)), True)

    def _import(
        self, matrix: Any, shape: tuple[int, int], symmetry: Symmetry = None
    ) -> _core.Matrix:
        if is_operator(matrix):
            operator, products = operator_from(
                self._session, matrix, getattr(matrix, "shape", shape), self.dtype
            )
            self._products += products
            return operator
        with self._ranks:
            entries = entries_of(matrix)
        return entries.assemble(self._session, self.dtype, self._block_size, symmetry, self._ranks)

    def _import_pmat(self, pmat: Any) -> _core.Matrix:
        if is_operator(pmat):
            raise ValueError("the matrix to precondition from must be stored")
        imported = self._import(pmat, self.shape, self._symmetry)
        wanted = self.shape[1], self.shape[1]
        with self._ranks:
            if imported.local_shape != wanted:
                raise ValueError(
                    f"pmat must have the shape {wanted}, but has {imported.local_shape}"
                )
        return imported

    def _points(self, coordinates: Array) -> Array:
        kind = kind_of(coordinates)
        points = kind.take(coordinates)
        with self._ranks:
            if points.ndim != 2 or points.shape[1] not in (2, 3):
                raise ValueError(
                    "coordinates must have a row for each node and 2 or 3 columns, "
                    f"but have the shape {tuple(points.shape)}"
                )
        return as_scalar(kind, points, self.dtype, "coordinates", self._ranks)

    def _axes_of_solid(self, points: Array, rows: int, block_size: int | None) -> int:
        nodes, axes = map(int, points.shape)
        with self._ranks:
            if rows != nodes * axes or block_size not in (None, axes):
                raise ValueError(
                    "coordinates without a gradient give rigid body modes, for which A needs "
                    f"{nodes * axes} rows in blocks of {axes}"
                )
        return axes

    def _space(self, vectors: Array, side: int, name: str) -> tuple[Array, int]:
        kind = kind_of(vectors)
        rows = by_rows(kind, kind.take(vectors), self.shape[side], self.dtype, name, self._ranks)
        return rows, kind.stream(rows)
