"""The keywords that describe a mesh: gradient, curl and coordinates."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import krait
from conftest import residual


def bricks(cells):
    """The gradient, the curl, the divergence and the vertices of a cube of bricks."""
    step = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(cells, cells + 1))

    def along(axis, spanned):
        x, y, z = (
            step if k == axis else sp.eye_array(cells + (k not in spanned)) for k in range(3)
        )
        return sp.kron(sp.kron(x, y), z)

    gradient = sp.vstack([along(k, []) for k in range(3)], format="csr")
    curl = [[None] * 3 for _ in range(3)]
    for i, j, k in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]:
        curl[i][k], curl[i][j] = along(j, [k]), -along(k, [j])
    divergence = sp.hstack([along(k, {0, 1, 2} - {k}) for k in range(3)], format="csr")
    points = np.array([*itertools.product(range(cells + 1), repeat=3)])
    return gradient, sp.block_array(curl, format="csr"), divergence, points


def with_mass(derivative):
    return sp.csr_array(derivative.T @ derivative + 0.01 * sp.eye_array(derivative.shape[1]))


@pytest.mark.parametrize("pc", ["ams", "ads"])
def test_auto_takes_the_operators(library, rng, pc):
    gradient, curl, divergence, points = bricks(9)
    A = with_mass(curl if pc == "ams" else divergence)
    b = rng.normal(size=A.shape[0])
    solver = krait.Solver(
        library.matrix(A),
        gradient=library.matrix(gradient),
        curl=library.matrix(curl) if pc == "ads" else None,
        coordinates=library.array(points),
    )
    assert residual(A, library.back(solver.solve(library.array(b))), b) < 2e-8
    assert solver.describe()["pc"]["type"] == pc
    assert solver.result.iterations <= 20


def test_a_complex_matrix_takes_real_operators(rng):
    gradient, curl, _, points = bricks(4)
    A = curl.T @ curl + 0.1j * sp.eye_array(curl.shape[1])
    b = rng.normal(size=A.shape[0])
    x = krait.solve(A, b, gradient=gradient.astype(int), coordinates=points, pc_type="ams")
    assert residual(A, x, b) < 1e-6


def test_coordinates_alone_give_rigid_body_modes():
    skfem = pytest.importorskip("skfem")
    from skfem.models.elasticity import linear_elasticity

    mesh = skfem.MeshTri.init_tensor(np.linspace(0, 20, 161), np.linspace(0, 1, 9))
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP1()))
    points = mesh.p.T[mesh.p[0] > 0]
    free = np.repeat(mesh.p[0] > 0, 2)
    A = linear_elasticity().assemble(basis)[free][:, free]
    modes = np.c_[np.tile(np.eye(2), (len(points), 1)), (points[:, ::-1] * [-1, 1]).ravel()]

    def iterations(**given):
        solver = krait.Solver(A, ksp_type="cg", pc_type="gamg", **given)
        solver.solve(np.ones(A.shape[0]))
        return solver.result.iterations

    by_modes = iterations(block_size=2, near_null_space=modes)
    assert iterations(coordinates=points) == pytest.approx(by_modes, abs=1)


def test_a_mesh_that_does_not_fit_is_refused():
    gradient, curl, _, points = bricks(2)
    for given, message in [
        ({"gradient": gradient}, "coordinates"),
        ({"gradient": gradient, "coordinates": points.T}, "2 or 3 columns"),
        ({"gradient": gradient, "coordinates": points[1:]}, "coordinates number 26"),
        ({"gradient": abs(gradient), "coordinates": points}, "difference of two vertices"),
        ({"coordinates": points}, "81 rows in blocks of 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            krait.Solver(with_mass(curl), **given)
