"""The systems of finite_elements.py at tiny sizes, and their table."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg as spla

from conftest import EX19
from finite_elements import SYSTEMS
from krait_bench import auto_targets
from krait_bench.petsc_binary import read_matrix, read_vector
from krait_bench.runner import Runner

FLOWS = ["taylor_hood_2d", "taylor_hood_3d", "stabilised_2d", "stabilised_3d"]
DEFINITE = ["maxwell", "eddy", "grad_div", "dg_p1", "dg_p2", "poisson_p3", "poisson_p4", "plate"]
DEFINITE += ["shell", "bracket", "bracket_bare", "bracket_rollers", "simp", "heat"]


@cache
def tiny(name):
    size = 2 if name.startswith(("bracket", "dg", "poisson")) else 4
    return SYSTEMS[name](size, np.random.default_rng(0))


def sums_to_zero(matrix, x):
    """For each row of matrix @ x, whether the terms cancel to rounding."""
    return abs(matrix @ x) <= 1e-11 * (abs(matrix) @ abs(x)).max()


def is_symmetric(matrix):
    return abs(matrix - matrix.T).max() <= 1e-12 * abs(matrix).max()


@pytest.mark.parametrize("name", SYSTEMS)
def test_all_but_the_flows_are_symmetric(name):
    system = tiny(name)
    assert is_symmetric(system.matrix) == (name not in FLOWS)
    assert system.matrix.shape[0] == len(system.rhs)
    assert np.linalg.norm(system.rhs) > 0
    assert system.fields is None or len(system.fields) == len(system.rhs)


@pytest.mark.parametrize("name", DEFINITE)
def test_a_definite_system_has_a_cholesky_factor(name):
    assert np.linalg.cholesky(tiny(name).matrix.toarray()).diagonal().min() > 0


def test_the_curl_of_a_gradient_is_zero_and_a_curl_has_no_divergence():
    system = tiny("grad_div")
    curl, gradient = system.extras["curl.mtx"], system.extras["gradient.mtx"]
    assert (curl @ gradient).count_nonzero() == 0

    # The field (0, x, 0) has the curl (0, 0, 1). Only the mass term sees that, in a unit cube.
    x, y, _ = system.extras["coordinates.mtx"].T
    fluxes = curl @ ((abs(gradient) @ x / 2) * (gradient @ y))
    assert fluxes @ system.matrix @ fluxes == pytest.approx(1)


def test_inner_gradients_are_null_vectors_of_curl_curl_and_orthogonal_to_its_source():
    system = tiny("magnetostatic")
    inner = (abs(system.extras["coordinates.mtx"] - 0.5) < 0.499).all(axis=1)
    gradients = system.extras["gradient.mtx"][:, inner].toarray()
    assert gradients.shape[1] == 3**3
    assert sums_to_zero(system.matrix, gradients).all()
    assert sums_to_zero(gradients.T, system.rhs).all()


@pytest.mark.parametrize("name", FLOWS)
def test_a_constant_pressure_is_null_and_the_flow_is_consistent(name):
    system = tiny(name)
    (constant,) = system.null_space
    assert (constant == system.fields).all()
    assert sums_to_zero(system.matrix, constant).all()
    assert sums_to_zero(system.matrix.T, constant).all()
    assert sums_to_zero(constant[None], system.rhs).all()


@pytest.mark.parametrize(
    ("name", "axis", "clamped_at", "reach"),
    [("bracket", 2, 3, 0.6), ("simp", 0, 0, 0.3), ("shell", 0, [0, 50], 15)],
)
def test_rigid_motions_strain_only_the_cells_at_a_support(name, axis, clamped_at, reach):
    system = tiny(name)
    places = system.extras["coordinates.mtx"][:, [axis]]
    far = np.repeat((abs(places - clamped_at) > reach).all(axis=1), system.block_size)
    assert far.any()
    assert np.linalg.matrix_rank(system.near_null_space) == 6
    for mode in system.near_null_space:
        assert sums_to_zero(system.matrix, mode)[far].all()


@pytest.mark.parametrize("name", ["dg_p2", "poisson_p3", "poisson_p4"])
def test_poissons_energy_is_near_that_of_the_fourier_series(name):
    system = tiny(name)
    k = np.meshgrid(*[np.arange(1, 100, 2)] * 3)
    exact = 512 / np.pi**8 * np.sum(1 / (np.prod(k, axis=0) ** 2 * np.sum(np.square(k), axis=0)))
    energy = system.rhs @ spla.spsolve(system.matrix, system.rhs)
    assert energy == pytest.approx(exact, rel=0.12 if name == "dg_p2" else 0.03)


def test_the_files_hold_the_system():
    system = tiny("simp")
    system.save(Path())
    with Path("system.bin").open("rb") as file:
        assert (read_matrix(file, keep_zeros=True) != system.matrix).nnz == 0
        assert (read_vector(file) == system.rhs).all()
    with Path("near_null_space.bin").open("rb") as file:
        assert all((read_vector(file) == mode).all() for mode in system.near_null_space)
    assert (scipy.io.mmread("coordinates.mtx") == system.extras["coordinates.mtx"]).all()
    assert Path("system.bin.info").read_text() == "-matload_block_size 3\n"


def test_the_table_has_each_system():
    assert auto_targets.TARGETS.keys() == SYSTEMS.keys()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("grad_div", "-coordinates -curl -gradient"),
        ("biot", "-P -fields -near_null_space"),
        ("bracket", "-near_null_space"),
    ],
)
def test_the_solver_gets_what_the_folder_has(name, options):
    tiny(name).save(Path(name))
    given = {word for word in auto_targets.command_with_all(Path(name)).split() if word[0] == "-"}
    assert given == {"-A", "-b", "-ksp_rtol", "-ksp_view", *options.split()}


def test_the_table_goes_on_after_a_system_that_is_not_solved(monkeypatch, capsys):
    """Small systems stand in the folders that the table looks for."""
    Path("dg_p1-10").mkdir()
    Path("dg_p1-10/system.bin").write_text("damaged")
    SYSTEMS["poisson_p3"](5, np.random.default_rng(0)).save(Path("poisson_p3-10"))
    tiny("heat").save(Path("heat-46"))
    monkeypatch.setattr(auto_targets, "OPTIONS", f"{auto_targets.OPTIONS} -ksp_max_it 3")
    only = ["dg_p1-10", "poisson_p3-10", "heat-46"]
    runner = Runner(EX19.parents[1], rounds=1, matrices=None, systems=Path(), only=only)

    damaged, cut_short, solved = auto_targets.iterations(runner).rows
    assert damaged[2] == "not solved: an error"
    assert "dg_p1-10/system.bin" in capsys.readouterr().err
    assert cut_short[:2] == ["`poisson_p3` 10", 14**3]
    assert re.fullmatch(r"not solved: \S+ after 3", cut_short[2])
    assert cut_short[3] == "`cg`, `gamg`"
    assert 1 < float(cut_short[4]) < 2
    assert solved[1:3] == [5**3, 1]  # so small a matrix is factored
    assert solved[4:] == [None, auto_targets.TARGETS["heat"].iterations]


# Each size has a few thousand rows, since up to 2000 are factored whatever they are.
FIRST_CHOICES = {
    "maxwell": (7, "on edges"),
    "magnetostatic": (7, "on edges"),
    "eddy": (7, "on edges"),
    "eddy_harmonic": (7, "on edges"),
    "maxwell_wave": (8, "on edges"),
    "grad_div": (6, "on faces"),
    "darcy": (6, "porous flow"),
    "biot": (4, "consolidation"),
    "taylor_hood_3d": (7, "flow with convection"),
    "stabilised_3d": (9, "flow with convection"),
    "bracket": (3, "the matrix is symmetric"),
    "bracket_rollers": (3, "the matrix is symmetric"),
    "bracket_bare": (3, "the matrix is symmetric"),
    "simp": (8, "the matrix is symmetric"),
    "contact": (7, "contact"),
    "tied": (7, "contact"),
    "kkt": (11, "optimal control"),
    "helmholtz": (10, "waves"),
    "shell": (24, "nodes have many unknowns"),
    "dg_p1": (5, "the matrix is symmetric"),
    "dg_p2": (4, "the matrix is symmetric"),
    "poisson_p3": (5, "the matrix is symmetric"),
    "poisson_p4": (4, "the matrix is symmetric"),
    "heat": (14, "the matrix is symmetric"),
}


def reason_of_first_choice(name, size, options):
    """Solves to a true 1e-8 with all that the system has, and gives up no solver on the way."""
    SYSTEMS[name](size, np.random.default_rng(1)).save(Path(name))
    runner = Runner(EX19.parents[1], rounds=1, matrices=None, systems=None)
    command = f"{auto_targets.command_with_all(Path(name))} {options} -device cpu"
    output = runner.once(command, threads=1).output
    assert float(re.search(r"True residual: (\S+)", output)[1]) < 2e-8
    assert "\n    gave up " not in output
    return re.search(r"^    chose \w+, because (.*)", output, re.MULTILINE)[1]


@pytest.mark.parametrize("name", FIRST_CHOICES)
def test_the_first_choice_of_auto_solves_it(name):
    size, reason = FIRST_CHOICES[name]
    assert reason in reason_of_first_choice(name, size, auto_targets.OPTIONS)


@pytest.mark.parametrize(
    ("name", "size"), [("plate", 30), ("shell", 24), ("taylor_hood_2d", 20), ("stabilised_2d", 32)]
)
def test_auto_factors_a_hard_plane_problem_at_once(name, size):
    assert "less work than an iteration" in reason_of_first_choice(name, size, "-pc_type auto")
