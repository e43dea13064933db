"""Random cases, against SciPy and against dense NumPy.

KRAIT_RANDOM_SOLVES sets their number, and KRAIT_RANDOM_SEED that of the first.
"""

import os
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from numpy.linalg import norm

import krait


def for_each_seed(check):
    first, failures = int(os.environ.get("KRAIT_RANDOM_SEED", 0)), []
    for seed in range(first, first + int(os.environ.get("KRAIT_RANDOM_SOLVES", 400))):
        try:
            with warnings.catch_warnings(action="ignore"):
                check(np.random.default_rng(seed))
        except (Exception, pytest.fail.Exception) as error:
            failures.append(f"KRAIT_RANDOM_SEED={seed}: {error!r:.300}")
    assert not failures, "\n".join([f"{len(failures)} failures", *failures[:40]])


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def noise(rng, shape, dtype):
    real, imaginary = rng.standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def random_pattern(rng, rows, columns):
    return rng.random((rows, columns)) < min(0.5, 3 / columns)


def dominant(rng, pattern, dtype, is_hermitian=False, signs=1):
    """Its diagonal dominates its rows and its columns, so it is well conditioned."""
    A = noise(rng, pattern.shape, dtype) * pattern
    A = A + A.conj().T if is_hermitian else A
    np.fill_diagonal(A, signs * (1 + abs(A).sum(axis=0) + abs(A).sum(axis=1)))
    return A


def in_any_form(rng, dense, layouts=("csr", "csc", "coo", "bsr", "lil", "dense")):
    """The same matrix, as often as not with its entries shuffled and some of them halved."""
    layout = pick(rng, *layouts)
    if layout == "dense":
        return dense.copy()
    if layout not in ("csr", "csc", "coo") or rng.random() < 0.5:
        return pick(rng, sp.coo_array, sp.coo_matrix)(dense).asformat(layout)
    places = np.argwhere(dense)
    copies = rng.integers(1, pick(rng, 2, 3), len(places))
    order = rng.permutation(np.repeat(np.arange(len(places)), copies))
    major = int(layout == "csc")
    if layout != "coo":
        order = order[np.argsort(places[order, major], kind="stable")]
    places = places[order].T.copy()
    values = (dense[tuple(places)] / copies[order]).astype(dense.dtype)
    if layout == "coo":
        return sp.coo_array((values, tuple(places)), dense.shape)
    offsets = np.searchsorted(places[major], np.arange(dense.shape[major] + 1))
    return getattr(sp, f"{layout}_array")((values, places[1 - major], offsets), dense.shape)


def rounding_of(dtype):
    return float(np.finfo(dtype).eps)


def assert_near(x, wanted, tolerance):
    assert x.shape == wanted.shape, (x.shape, wanted.shape)
    error = norm(x.astype(complex) - wanted)
    assert error <= tolerance * norm(wanted.astype(complex)), (error, norm(wanted), tolerance)


def compare_iterative(rng, name, dtype):
    n = int(rng.integers(1, 30))
    signs = rng.choice([-1, 1], n) if name == "minres" else 1
    dense = dominant(rng, random_pattern(rng, n, n), dtype, name in ("cg", "minres"), signs)
    A = in_any_form(rng, dense)
    A = spla.aslinearoperator(A) if rng.random() < 0.2 else A
    b = noise(rng, pick(rng, n, n, (n, 1)), pick(rng, dtype, dtype, *"fdFD"))
    b *= pick(rng, 1, 1, 1, 1e-4, 1e4, 0)
    rtol = pick(rng, 1e-2, 1e-4, 1e-5, 1e-10, 0)
    settings = {
        "rtol": rtol,
        "x0": pick(rng, None, None, b.ravel() * noise(rng, n, b.dtype)),
        "M": pick(rng, None, None, sp.diags_array(1 / abs(dense.diagonal()))),
        "maxiter": pick(rng, 2, 100, 100) if name != "gmres" else pick(rng, 1, 8),
    }
    if name == "gmres":
        settings["restart"] = pick(rng, None, 5)
    x, info = getattr(krait.scipy, name)(A, b, **settings)

    is_complex = "c" in (dense.dtype.kind, b.dtype.kind)
    assert (x.shape, x.dtype) == ((n,), np.result_type(dense, b)), (name, x.shape, x.dtype)
    assert info >= 0, (name, info)
    b = b.ravel().astype(complex)
    left, floor = norm(b - dense @ x.astype(complex)), 100 * rounding_of(x.dtype) * norm(b)
    slack = 2 if name != "minres" else 20  # which tests the residual in M's norm
    assert info > 0 or left <= slack * rtol * norm(b) + floor, (name, left / norm(b), rtol)
    if info > 0 and not (name == "minres" and is_complex):  # SciPy's minres is for real systems
        # Where SciPy needs only half the iterations for a tenth of the residual, Krait succeeds.
        harder = settings | {"rtol": rtol / 10, "maxiter": settings["maxiter"] // 2 or 1}
        theirs = getattr(spla, name)(A, b if is_complex else b.real, **harder)[0]
        is_easy = floor < rtol * norm(b) and norm(b - dense @ theirs) < rtol * norm(b) / 10
        assert not (is_easy and settings["maxiter"] > 2), (name, info, left / norm(b), rtol)
    assert settings["maxiter"] < 100 or left <= slack * rtol * norm(b) + floor, (name, info, left)


def compare_least_squares(rng, _name, dtype):
    rows, columns = rng.integers(1, 20, 2)
    dense = noise(rng, (rows, columns), dtype) * random_pattern(rng, rows, columns)
    np.fill_diagonal(dense, 1 + abs(dense).sum(axis=0).max() + abs(dense).sum(axis=1).max())
    A, b = in_any_form(rng, dense), noise(rng, rows, dtype)
    A = spla.aslinearoperator(A) if rng.random() < 0.2 else A
    tolerance = max(1e-9, 100 * rounding_of(dtype))
    settings = {"atol": tolerance, "btol": tolerance, "iter_lim": 200}
    settings |= {"damp": pick(rng, 0, 0, 0.5), "x0": pick(rng, None, noise(rng, columns, dtype))}
    ours, theirs = krait.scipy.lsqr(A, b, **settings), spla.lsqr(A, b, **settings)
    assert ours[1] in (0, 1, 2), ("lsqr", ours[1], theirs[1])
    sizes = float(norm(theirs[0]) + norm(b))
    assert norm(ours[0] - theirs[0]) <= 100 * tolerance * sizes, ("lsqr", ours[0], theirs[0])
    assert ours[4] == pytest.approx(theirs[4], abs=1000 * tolerance * sizes)


def compare_direct(rng, name, dtype):
    """A few are large enough for the sparse factors, and many are ill-conditioned or singular."""
    n = int(rng.integers(257, 280) if rng.random() < 0.05 else rng.integers(1, 30))
    dense = dominant(rng, random_pattern(rng, n, n), dtype)
    flaw = pick(rng, None, None, "weak diagonal", "scaled", "nearly singular", "zero row")
    if flaw == "weak diagonal":
        dense[np.diag_indices(n)] *= 10 ** -rng.uniform(0, 3, n)
    elif flaw == "scaled":
        dense *= 10 ** rng.uniform(-3, 3, (n, 1)) * 10 ** rng.uniform(-3, 3, n)
    elif flaw == "nearly singular":
        dense[0] = dense[-1] / 3 + dense[0] * rounding_of(dtype) * 10 ** rng.uniform(-1, 3)
    elif flaw == "zero row":
        dense[rng.integers(n)] = 0
    A, b = in_any_form(rng, dense), noise(rng, pick(rng, n, (n, 1), (n, 3)), dtype)
    trans = pick(rng, *"NTH") if name == "splu" else "N"
    given = sp.csc_array(b) if name == "spsolve" and b.ndim == 2 and rng.random() < 0.3 else b

    def solve(module):
        try:
            if name == "splu":
                return module.splu(A.copy()).solve(given, trans)
            x = module.spsolve(A.copy(), given)
        except RuntimeError:
            return None
        x = x.toarray() if sp.issparse(x) else x
        return None if np.isnan(x).all() else x

    x = solve(krait.scipy)
    theirs = None if flaw == "zero row" else solve(spla)  # on which SuperLU may crash
    if flaw == "zero row" or x is None:
        assert x is theirs is None, (name, flaw)
        return
    assert theirs is None or (x.shape, x.dtype) == (theirs.shape, theirs.dtype), (name, x.shape)
    matrix = {"N": dense, "T": dense.T, "H": dense.conj().T}[trans]
    x, b = x.reshape(n, -1).astype(complex), b.reshape(n, -1)
    backward = norm(b - matrix @ x) / (norm(matrix) * norm(x) + norm(b))
    assert backward < 100 * rounding_of(dtype), (name, flaw, backward)


def test_krait_scipy_against_scipy():
    comparisons = dict.fromkeys(["cg", "gmres", "bicgstab", "minres"], compare_iterative)
    comparisons |= {
        "lsqr": compare_least_squares,
        "spsolve": compare_direct,
        "splu": compare_direct,
    }

    def check(rng):
        name = pick(rng, *comparisons)
        comparisons[name](rng, name, pick(rng, *"fdFD"))

    for_each_seed(check)


class Sequence:
    """One Solver, beside the dense matrix that it should hold."""

    def __init__(self, rng):
        self.rng, self.dtype, self.n = rng, pick(rng, *"fdFD"), int(rng.integers(2, 16))
        self.pattern = random_pattern(rng, self.n, self.n)
        self.pattern[0, -1] = False
        self.dense = dominant(rng, self.pattern, self.dtype)
        self.first = in_any_form(rng, self.dense, ("csr", "csc", "coo"))
        settings = pick(
            rng,
            {},
            {"ksp_type": "gmres", "pc_type": "ilu"},
            {"ksp_type": "bcgs", "pc_type": "jacobi"},
            {"ksp_type": "gmres", "pc_type": "lu", "pmat": self.dense},
        )
        self.has_pmat = "pmat" in settings
        self.solver = krait.Solver(self.first, **settings)
        self.tolerance = 1e-3 if self.dtype in "fF" else 1e-6

    def give_matrix(self):
        kept = self.pattern & (self.rng.random(self.pattern.shape) < pick(self.rng, 1, 1, 0.7))
        self.dense = dominant(self.rng, kept, self.dtype)
        pmat = in_any_form(self.rng, self.dense) if self.has_pmat else None
        self.solver.set_values(in_any_form(self.rng, self.dense), pmat=pmat)

    def give_values(self):
        self.first.data *= self.rng.uniform(0.9, 1.1, self.first.data.shape)
        self.solver.set_values(self.first.data)
        self.dense = self.first.toarray()

    def sort_first(self):
        self.first.sum_duplicates()

    def solve(self):
        rng = self.rng
        b = noise(rng, pick(rng, self.n, (self.n, 5)), pick(rng, self.dtype, "D"))
        transpose, x0 = rng.random() < 0.3, pick(rng, None, None, b / 2)
        x = self.solver.solve(b, x0, transpose=transpose)
        assert len(self.solver.results) == b.size // self.n
        matrix = (self.dense.T if transpose else self.dense).astype(complex)
        assert_near(x, np.linalg.solve(matrix, b), self.tolerance)

    def fail(self):
        solver, n, other = self.solver, self.n, in_any_form(self.rng, 2 * self.dense)
        stray = self.dense.copy()
        stray[0, -1] = 1
        call = pick(
            self.rng,
            lambda: solver.set_values(in_any_form(self.rng, stray)),
            lambda: solver.set_values(other, pmat=np.eye(n + 1)),
            lambda: solver.set_values(np.ones(2 * n * n + 1), pmat=np.eye(n)),
            lambda: solver.solve(np.ones(n + 1)),
            lambda: solver.solve(np.ones(n), np.ones((n, 2))),
            lambda: solver.solve(np.full(n, np.nan)),
        )
        with pytest.raises((ValueError, krait.ConvergenceError)):
            call()

    def fail_with_bad_values(self):
        """A solve that fails for its values leaves nothing behind for the next ones."""
        self.solver.set_values(np.where(self.dense != 0, pick(self.rng, 0, np.nan, np.inf), 0))
        with pytest.raises((ValueError, krait.ConvergenceError, krait.ZeroPivotError)):
            self.solver.solve(np.ones(self.n))
        self.solver.set_values(self.dense)


def test_sequences_of_calls_against_numpy():
    def check(rng):
        case = Sequence(rng)
        steps = [case.give_matrix, case.give_values, case.sort_first, case.solve, case.fail]
        for _ in range(6):
            pick(rng, *steps, *steps, case.fail_with_bad_values)()
        case.solve()

    for_each_seed(check)
