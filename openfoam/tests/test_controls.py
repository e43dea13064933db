# SPDX-License-Identifier: GPL-3.0-or-later
"""What the entries of fvSolution do, and the errors."""

import os
import re
import subprocess

import pytest
import small_cases

from krait_bench.openfoam.case import solves_in
from krait_bench.runner import RunError


@pytest.fixture
def cube(foam, tmp_path, ranks):
    """Makes a cavity that solves for p and pFinal with Krait and some entries."""

    def make(entries):
        case = small_cases.cube(foam, tmp_path / "case", ranks)
        case.set_solver("p", f"solver krait; {entries}")
        return case

    return make


def test_a_solve_ends_at_the_first_iteration_that_meets_reltol_or_tolerance(cube):
    log = cube('tolerance 1e-4; relTol 0.01; options "-ksp_monitor";').run_steps(3)

    solves = solves_in(log, "p")
    goals = [max(1e-4, 0.01 * solve.initial) for solve in solves]
    assert min(goals) == 1e-4 < max(goals)
    monitored = re.findall(r"norm (\S+) *\n.*norm (\S+) *\nkrait:", log)
    for solve, goal, (before, last) in zip(solves, goals, monitored, strict=True):
        assert float(last) == pytest.approx(solve.final)
        assert solve.final < goal < float(before)


@pytest.mark.parametrize(
    ("entries", "iterations"),
    [
        ("tolerance 2;", 0),
        ("tolerance 2; minIter 3;", 3),
        ("tolerance 0; relTol 0; maxIter 2;", 2),
        ("tolerance 0; relTol 0; maxIter 2; minIter 4;", 4),
    ],
)
def test_miniter_and_maxiter_bound_the_iterations(cube, entries, iterations):
    log = cube(entries).run_steps(3)

    assert [solve.iterations for solve in solves_in(log, "p")] == [iterations] * 6
    assert "Warning" not in log


def test_options_choose_the_solver_and_the_profile(cube):
    log = cube('options "-ksp_type cg -pc_type jacobi -log_view -pc_tpye lu";').run_steps(2)

    assert min(solve.iterations for solve in solves_in(log, "p")) > 15
    assert re.search(r"KSPSolve +4 ", log)
    assert log.count("Krait, for p: nothing has read -pc_tpye") == 1


def test_a_tolerance_below_rounding_is_a_warning(cube):
    log = cube("tolerance 1e-30; relTol 0;").run_steps(1)

    assert "Krait, for p: the tolerance is not met" in log
    assert all(1e-30 < solve.final < 1e-12 for solve in solves_in(log, "p"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-pc_type nonsense", "nonsense"),
        ("-ksp_rtol 0.1", "leave out the option -ksp_rtol: set relTol"),
        ("-ksp_type richardson -ksp_richardson_scale 9 -pc_type jacobi", "DIVERGED_DTOL"),
    ],
)
def test_a_failure_stops_the_run(cube, options, message):
    with pytest.raises(RunError, match=f"Krait can't solve for p: .*{message}"):
        cube(f'options "{options}";').run_steps(1)


def test_a_file_of_options_cannot_change_the_test(cube):
    case = cube('options "-options_file mine";')
    (case.folder / "mine").write_text("-ksp_residual_norm 2")

    with pytest.raises(RunError, match="leave out the option -ksp_residual_norm"):
        case.run_steps(1)


@pytest.mark.parametrize(("option", "limit"), [("", 1e10), ("-ksp_divtol 50", 50)])
def test_an_option_sets_the_limit_on_divergence(cube, option, limit):
    log = cube(f'options "{option} -ksp_view";').run_steps(1)

    assert float(re.findall(r"divergence=(\S+)", log)[0]) == limit


def test_an_overset_patch_is_named(foam, tmp_path, ranks):
    programs = ["topoSet", "subsetMesh box -patch hole -overwrite", "topoSet", "setFields"]
    name = "basic/overLaplacianDyMFoam/heatTransfer"
    case = small_cases.meshed(name, programs, foam, tmp_path / "case", ranks)
    case.use_krait_for_all()

    with pytest.raises(RunError, match="patch free has the type overset"):
        case.run_steps(1)


def test_an_edit_of_fvsolution_takes_effect(cube):
    case = cube("tolerance 0; relTol 0.01;")
    edited = case.folder / "system/edited"
    edited.write_text((case.folder / "system/fvSolution").read_text())
    case.add("system/edited", 'solvers { pFinal { relTol 1e-3; options "-pc_type jacobi"; } }')
    case.add(
        "system/controlDict",
        """OptimisationSwitches { fileModificationSkew 0; }
        functions { edit { type timeActivatedFileUpdate; libs (utilityFunctionObjects);
        fileToUpdate "<system>/fvSolution"; timeVsFile ((0.005 "<system>/edited")); } }""",
    )
    solves = solves_in(case.run_steps(5), "p")

    assert max(solve.iterations for solve in [*solves[:2], solves[-2]]) < 10
    assert solves[-1].iterations > 15
    assert solves[-1].final < 1e-3 * solves[-1].initial


def test_krait_solve_repeats_a_written_solve(cube):
    case = cube('writeSystem yes; relTol 1e-3; options "-pc_type jacobi -ksp_type cg";')
    solves = solves_in(case.run_steps(1), "p")

    folders = sorted(case.folder.glob("krait/*/*"))
    assert [folder.name for folder in folders] == ["p.0", "p.1"]
    for solve, folder in zip(solves, folders, strict=True):
        command = [os.environ["KRAIT_SOLVE"], "-options_file", folder / "options"]
        report = subprocess.check_output([*command, "-ksp_converged_reason"], text=True)
        assert f"CONVERGED_RTOL iterations {solve.iterations}\n" in report
