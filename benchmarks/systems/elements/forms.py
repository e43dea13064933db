"""Bilinear and linear forms, boundary rows, and random coefficients."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
import skfem as fem
from skfem.helpers import dot, grad

from systems.system import Array, Matrix, Random

Result = TypeVar("Result")


def for_each_axis(assemble: Callable[[int], Result], dimension: int) -> list[Result]:
    """In a thread for each axis, since NumPy and SciPy release Python's lock while they work."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(assemble, range(dimension)))


def form(integrand: Callable[..., Array], *bases: fem.AbstractBasis) -> Matrix:
    return fem.BilinearForm(integrand).assemble(*bases).tocsr()


def load(integrand: Callable[..., Array], basis: fem.AbstractBasis) -> Array:
    return np.asarray(fem.LinearForm(integrand).assemble(basis))


def laplacian(basis: fem.Basis, weight: Array | float = 1.0) -> Matrix:
    return form(lambda u, v, _: weight * dot(grad(u), grad(v)), basis)


def mass(basis: fem.AbstractBasis, weight: Array | float = 1.0) -> Matrix:
    return form(lambda u, v, _: weight * u * v, basis)


def with_identity_rows(matrix: Matrix, fixed: Array) -> Matrix:
    free = 1.0 * ~np.isin(np.arange(matrix.shape[0]), fixed)
    return (sp.diags(free) @ matrix @ sp.diags(free) + sp.diags(1 - free)).tocsr()


def smooth_noise(x: Array, wavelength: float, random: Random) -> Array:
    """A field of unit variance, which depends on the mesh only through x."""
    waves = random.normal(size=(40, len(x))) * math.pi / wavelength
    phases = random.uniform(0, 2 * math.pi, len(waves))
    total = sum(np.cos(np.tensordot(k, x, 1) + at) for k, at in zip(waves, phases, strict=True))
    return np.asarray(total / math.sqrt(len(waves) / 2))


def physics(random: Random) -> Random:
    """A stream for coefficients, which is the same at each size if drawn before the mesh."""
    return np.random.default_rng(random.integers(1 << 32))
