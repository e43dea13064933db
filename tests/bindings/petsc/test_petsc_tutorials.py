"""PETSc's own tutorials, unchanged from Debian's package: with Krait, and with PETSc's solver."""

import subprocess
from pathlib import Path

import pytest
from reports import assert_same_text

RELEASE = subprocess.check_output(["pkg-config", "--modversion", "PETSc"], text=True).rsplit(".", 1)
SOURCES = Path(f"/usr/share/petsc/{RELEASE[0]}/share/petsc/examples/src")

pytestmark = pytest.mark.skipif(not SOURCES.exists(), reason="Debian has no tutorials for it here")


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    ("kind", "name", "options"),
    [
        ("ksp/ksp", "ex2", "-m 20 -n 15"),
        ("ksp/ksp", "ex3", "-m 12"),  # a first guess
        ("ksp/ksp", "ex5", "-m 9"),  # new values
        ("ksp/ksp", "ex7", ""),  # solvers of its own for the blocks
        ("ksp/ksp", "ex15", "-user_defined_pc"),  # a shell as the PC
        ("ksp/ksp", "ex16", "-ntimes 3"),  # several right-hand sides
        ("ksp/ksp", "ex46", "-da_refine 1"),
        ("ksp/ksp", "ex29", "-da_refine 2 -bc_type neumann -pc_type jacobi"),  # a null space
        ("ksp/ksp", "ex45", "-da_refine 1 -pc_type mg"),  # PETSc's multigrid
        ("snes", "ex15", "-da_refine 2 -p 3"),
        ("snes", "ex5", "-da_refine 2"),
        ("snes", "ex14", "-da_refine 1"),
        ("snes", "ex19", "-da_refine 2 -lidvelocity 10"),
        ("snes", "ex5", "-da_refine 2 -snes_mf_operator"),
        ("snes", "ex5", "-da_refine 1 -snes_mf -snes_rtol 1e-6"),
        ("snes", "ex5", "-da_refine 2 -snes_type newtontr -snes_tr_delta0 0.1"),  # its own test
        ("snes", "ex19", "-da_refine 2 -pc_type fieldsplit -fieldsplit_pc_type sor"),  # by its DM
        ("ts", "ex2", "-ts_max_steps 4 -nox"),
        ("ts", "ex4", "-ts_type beuler -ts_max_steps 4 -nox"),
        ("ts", "ex13", "-ts_max_steps 3"),
    ],
)
def test_it_prints_what_it_does_with_petsc(run, kind, name, options, ranks):
    source = SOURCES / kind / "tutorials" / f"{name}.c"
    options += " -ksp_converged_reason -snes_monitor -ksp_monitor -options_left 0"
    theirs = run(source, options, ranks)
    ours = run(source, f"{options} -ksp_type krait", ranks)
    assert "Linear solve converged" in ours
    # Products by differences have half the digits, and round otherwise on each processor.
    assert_same_text(ours, theirs, noise=1e-8 if "-snes_mf" in options else 1e-10)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_dmda_serves_geometric_multigrid(run, ranks):
    options = "-ksp_type krait -krait_pc_type mg -ksp_rtol 1e-9 -ksp_converged_reason"
    output = run(SOURCES / "ksp/ksp/tutorials/ex45.c", f"-da_refine 2 {options}", ranks)
    *_, iterations, _, _, residual = output.split()
    assert int(iterations) <= 15
    assert float(residual) < 1e-7


def test_a_dmda_that_is_divided_otherwise_gets_advice_that_works(run):
    program = SOURCES / "ksp/ksp/tutorials/ex29.c"
    options = "-da_grid_x 40 -da_grid_y 9 -ksp_type krait -krait_pc_type mg -ksp_converged_reason"
    refusal = run(program, f"{options} -da_processors_x 1", 2, fails=True)
    advice = "-da_processors_x 2 -da_processors_y 1"
    assert f"{advice}\n" in refusal
    assert "Linear solve converged" in run(program, f"{options} {advice}", 2)


@pytest.mark.parametrize(
    ("kind", "name", "options"),
    [
        ("ksp/ksp", "ex2", "-m 20 -n 15"),
        ("snes", "ex5", "-da_grid_x 9 -da_grid_y 17 -da_processors_x 1 -snes_type newtontr"),
    ],
)
def test_ranks_that_hand_their_rows_over_print_what_one_rank_does(run, kind, name, options):
    source = SOURCES / kind / "tutorials" / f"{name}.c"
    options += " -ksp_converged_reason -snes_monitor -ksp_monitor -options_left 0"
    ours = run(source, f"{options} -ksp_type krait -krait_comm_group_size 3", 3)
    assert_same_text(ours, run(source, options))
