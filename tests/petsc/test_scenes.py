"""What a PETSc program is told with Krait as its solver, against what PETSc's solver tells it."""

import re

import pytest

SCENES = "tests/petsc/scenes.c"


def solves_in(output):
    solves = [line.split()[1:] for line in output.splitlines() if line.startswith("solve:")]
    assert len(solves) == 3, output
    return [(reason, int(count), [*map(float, rest)]) for reason, count, *rest in solves]


def assert_alike(ours, theirs):
    for own, other in zip(solves_in(ours), solves_in(theirs), strict=True):
        assert own[:2] == other[:2]
        assert own[2] == pytest.approx(other[2], rel=1e-4)  # the norm of x, and the history


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-pc_type jacobi -ksp_initial_guess_nonzero",
        "-pc_type jacobi -ksp_max_it 4",
        "-pc_type none -ksp_atol 1e-2",
        "-pc_type jacobi -ksp_max_it 4 -ksp_converged_maxits",
        "-pc_type jacobi -ksp_initial_guess_nonzero -ksp_converged_use_initial_residual_norm",
        "-pc_type jacobi -ksp_pc_side right",
        "-pc_type jacobi -singular",
        "-pc_type jacobi -new_entry",
        "-pc_type jacobi -transpose",
        "-ksp_reuse_preconditioner",
        "-pc_type redundant -ksp_reuse_preconditioner",  # which Krait has PETSc apply
        "-more_fill",
        "-drop_pc",
        "-apply_pc",
        "-pc_type asm -sub_pc_factor_levels 2",
        "-pc_type bjacobi -pc_bjacobi_blocks 4",  # which Krait has PETSc apply
        "-pc_type jacobi -mat_type baij",
        "-pc_type jacobi -mat_type dense",
    ],
)
def test_krait_as_the_solver(run, options, ranks):
    if "redundant" in options:
        options += " -redundant_pc_type ilu"
    assert_alike(run(SCENES, f"{options} -ksp_type krait", ranks), run(SCENES, options, ranks))


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("options", ["-ksp_type bcgs", "-ksp_type bicg", "-new_entry"])
def test_krait_as_the_preconditioner(run, options, ranks):
    ours = run(SCENES, f"{options} -pc_type krait", ranks)
    assert_alike(ours, run(SCENES, options, ranks))


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("role", ["-ksp_type", "-pc_type"])
def test_a_zero_pivot_fails_only_the_solves_that_meet_it(run, role, ranks):
    first, second, third = solves_in(run(SCENES, f"-zero_pivot {role} krait", ranks))
    assert first[0] == second[0] == "DIVERGED_PC_FAILED"
    assert third[:2] == solves_in(run(SCENES, "", ranks))[2][:2]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_program_that_set_fgmres_gets_a_flexible_method(run, ranks):
    options = "-flexible -pc_type ksp -ksp_ksp_type bcgs -ksp_ksp_max_it 2 -ksp_pc_type jacobi"
    assert_alike(run(SCENES, f"{options} -ksp_type krait", ranks), run(SCENES, options, ranks))


def test_a_wrong_answer_is_a_failure_with_its_cause(run):
    options = "-ksp_type krait -singular -hide_null_space -krait_ksp_type preonly"
    output = run(SCENES, f"{options} -krait_pc_type lu -krait_pc_factor_shift_type nonzero")
    assert solves_in(output)[0][0] == "DIVERGED_BREAKDOWN"
    assert "Krait: warning: DIVERGED_TRUE_RESIDUAL" in output


def test_values_that_change_behind_petscs_back_are_seen(run):
    options = "-change_array -pc_type none"
    assert_alike(run(SCENES, f"{options} -ksp_type krait"), run(SCENES, options))


def test_the_natural_norm_gets_cg(run):
    options = "-singular -pc_type jacobi -ksp_norm_type natural -ksp_type"
    assert_alike(run(SCENES, f"{options} krait"), run(SCENES, f"{options} cg"))


def test_its_own_options_follow_the_prefix(run):
    ours = "-heat_ksp_type krait -heat_krait_ksp_type bcgs -heat_krait_pc_type jacobi"
    theirs = "-heat_ksp_type bcgs -heat_pc_type jacobi"
    assert_alike(run(SCENES, f"-prefixed {ours}"), run(SCENES, f"-prefixed {theirs}"))


@pytest.mark.parametrize("pc", ["sor", "ilu", "asm", "gamg"])
def test_the_view_shows_what_ran(run, pc):
    view = run(SCENES, f"-ksp_type krait -krait_ksp_type bcgs -pc_type {pc} -ksp_view")
    ours = rf"type: krait\n +Krait \S+ on the .PU:.*type: bcgs.*type: {pc}.*maximum iterations"
    assert re.search(ours, view, re.S)


def test_the_matrix_crosses_only_when_it_has_changed(run):
    profile = run(SCENES, "-ksp_type krait -krait_log_view")
    for event, count in {"KSPSolve": 3, "MatSetPreallCOO": 1, "MatSetValuesCOO": 2}.items():
        assert re.search(rf"^{event} +{count} ", profile, re.M), profile


@pytest.mark.parametrize("ranks", [1, 2])
def test_petsc_factors_nothing(run, ranks):
    assert "MatLUFactorNum" in run(SCENES, "-log_view", ranks)
    assert "MatLUFactorNum" not in run(SCENES, "-ksp_type krait -log_view", ranks)


def test_a_misspelt_option_gets_a_warning(run):
    assert "-ksp_rtoll" in run(SCENES, "-ksp_type krait -krait_ksp_rtoll 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-matrix_free", "Krait: a matrix of type normal does not store its whole rows"),
        ("-krait_pc_type magic", "magic"),
        ("-zero_pivot -ksp_error_if_not_converged", "options start with -krait_"),
        ("-ksp_monitor_true_residual", "use -krait_ksp_monitor_true_residual"),
    ],
)
def test_a_refusal_names_the_cause(run, options, message):
    assert message in run(SCENES, f"-ksp_type krait {options}", fails=True)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_tutorial(run, ranks):
    options = "-ksp_type krait -krait_ksp_type cg -krait_pc_type gamg"
    assert run("tutorials/09-from-petsc.c", options, ranks) == "The middle is at 1.0000\n"
