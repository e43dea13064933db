"""What a PETSc program is told with Krait as its solver, against what PETSc's solver tells it."""

import os
import re

import pytest
from reports import SCENES, assert_alike, assert_same_text, assert_solved, lines_of, solves_in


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
        "-new_entry -transpose",
        "-new_entry -pc_type redundant",
        "-ksp_reuse_preconditioner -end_reuse",
        "-ksp_reuse_preconditioner",
        "-pc_type redundant -ksp_reuse_preconditioner",  # which Krait has PETSc apply
        "-more_fill",
        "-drop_pc",
        "-apply_pc",
        "-pc_type asm -sub_pc_factor_levels 2",
        "-pc_type bjacobi -pc_bjacobi_blocks 4",  # which Krait has PETSc apply
        "-pc_type jacobi -mat_type baij",
        "-pc_type jacobi -mat_type dense",
        "-pc_type jacobi -mat_type sbaij -symmetric -mat_ignore_lower_triangular",
        "-pc_type jacobi -mat_type sbaij -symmetric -mat_ignore_lower_triangular -hermitian",
        "-pc_type jacobi -normal",
        "-shell",
        "-shell -no_entries",
        "-new_matrix -ksp_reuse_preconditioner",
        "-pc_type jacobi -own_test",
        "-pc_type jacobi -own_test -give_up",
        "-pc_type jacobi -ksp_gmres_restart 5",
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
    output = run(SCENES, f"-zero_pivot {role} krait -ksp_view", ranks)
    assert "its set-up has failed: ilu met a zero pivot" in output
    first, second, third = solves_in(output)
    assert first[0] == second[0] == "DIVERGED_PC_FAILED"
    assert third[:2] == solves_in(run(SCENES, "", ranks))[2][:2]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_program_that_set_fgmres_gets_a_flexible_method(run, ranks):
    options = "-method fgmres -pc_type ksp -ksp_ksp_type bcgs -ksp_ksp_max_it 2 -ksp_pc_type jacobi"
    assert_alike(run(SCENES, f"{options} -ksp_type krait", ranks), run(SCENES, options, ranks))


@pytest.mark.parametrize("method", ["cg -symmetric", "bcgs", "gcr"])
def test_the_programs_method_carries_over(run, method):
    options = f"-pc_type jacobi -method {method}"
    assert_alike(run(SCENES, f"{options} -ksp_type krait"), run(SCENES, options))


def test_a_method_that_krait_lacks_gets_a_warning(run):
    output = run(SCENES, "-method cgs -ksp_type krait")
    assert output.count("gmres runs in place of the program's cgs") == 1
    assert_solved(output, 1e-2)


@pytest.mark.parametrize("options", ["", "-pc_type redundant -redundant_pc_type ilu"])
def test_a_zero_pivot_leaves_x_as_petsc_does(run, options):
    ours, theirs = (
        lines_of("solve", run(SCENES, f"-zero_pivot {options} {solver}"))[0]
        for solver in ("-ksp_type krait", "")
    )
    assert ours[:3] == theirs[:3]


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("options", ["", "-method fgmres", "-method cg -symmetric", "-transpose"])
def test_the_true_residuals_are_petscs_lines(run, options, ranks):
    options += " -pc_type jacobi -ksp_monitor_true_residual"
    ours = run(SCENES, f"{options} -ksp_type krait", ranks)
    assert "true resid norm" in ours
    assert_same_text(ours, run(SCENES, options, ranks))


@pytest.mark.parametrize(
    ("options", "label", "ranks"),
    [
        ("-get_factor -pc_factor_levels 1", "factor", 1),
        ("-spectrum", "spectrum", 2),
        ("-spectrum -pc_type bjacobi -pc_bjacobi_blocks 4", "spectrum", 1),
    ],
)
def test_what_a_program_asks_after_a_solve(run, options, label, ranks):
    options += " -ksp_converged_reason"
    ours, theirs = run(SCENES, f"{options} -ksp_type krait", ranks), run(SCENES, options, ranks)
    assert "did not converge" not in ours
    assert_alike(ours, theirs)
    (own,), (other,) = lines_of(label, ours), lines_of(label, theirs)
    assert [*map(float, own)] == pytest.approx([*map(float, other)], rel=1e-4)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ("-krait_pc_type auto", "auto"),
        ("-krait_pc_type auto -new_entry", "auto"),
        ("-krait_pc_type auto -new_entry -new_matrix", "auto"),
        ("-krait_pc_type auto -ksp_reuse_preconditioner", "a fixed rule, last at depth keep"),
        ("-krait_pc_type auto -ksp_reuse_preconditioner -end_reuse", None),
        ("-pc_type gamg -new_entry -krait_ksp_reuse_preconditioner auto", "auto"),
        ("-pc_type gamg -new_entry -ksp_reuse_preconditioner", "a fixed rule"),
        ("-pc_type gamg -new_entry", None),
    ],
)
def test_who_decides_on_updates(run, options, rule, ranks):
    output = run(SCENES, f"-medium -ksp_type krait -ksp_view {options}", ranks)
    assert_solved(output, 1e-2)
    assert f"updated by {rule}" in output if rule else "updated by" not in output


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_new_pattern_gets_the_levels_of_a_new_solver(run, ranks):
    options = "-medium -ksp_type krait -pc_type gamg -new_entry"
    kept, anew = run(SCENES, options, ranks), run(SCENES, f"{options} -new_solver", ranks)
    assert_alike(kept, anew)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("", "cg"),
        ("-ksp_norm_type unpreconditioned", "cg"),
        ("-method gmres", "gmres"),
        ("-ksp_pc_side right", "gmres"),
        ("-ksp_gmres_restart 20", "gmres"),
    ],
)
def test_auto_picks_the_method_that_the_program_leaves_open(run, options, method):
    chosen = "-ksp_type krait -krait_pc_type auto -krait_pc_auto_direct off -krait_ksp_view"
    output = run(SCENES, f"-medium -symmetric -real {chosen} {options}")
    assert re.findall(r"KSP Object.*\n +type: (\w+)", output)[0] == method
    assert_solved(output, 1.1e-3)  # the later solves ask for 1e-3


def test_auto_starts_from_earlier_solutions_only_at_the_top(run):
    def guesses(options):
        return "guess type: auto" in run(SCENES, options)

    def auto(prefix):
        chosen = f"-{prefix}krait_pc_type auto -{prefix}krait_ksp_view"
        return f"-medium -{prefix}ksp_type krait {chosen}"

    assert guesses(auto(""))
    assert not guesses(f"{auto('')} -spectrum")
    assert not guesses(f"{auto('ksp_')} -ksp_type fgmres -pc_type ksp")


def test_its_own_options_may_come_after_the_first_solve(run):
    assert_alike(run(SCENES, "-ksp_type krait -later_options"), run(SCENES, "-drop_pc"))


def test_the_ranks_share_the_cores_for_their_blocks(run, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    profile = run(SCENES, "-sub_pc_type krait -sub_krait_device cpu -sub_krait_log_view", 2)
    threads = [int(count) for count in re.findall(r"(\d+) threads?, 1 rank", profile)]
    assert threads == [max(1, len(os.sched_getaffinity(0)) // 2)] * 2


def test_a_wrong_answer_is_a_failure_with_its_cause(run):
    options = "-ksp_type krait -singular -hide_null_space -krait_ksp_type preonly"
    output = run(SCENES, f"{options} -krait_pc_type lu -krait_pc_factor_shift_type nonzero")
    assert solves_in(output)[0][0] == "DIVERGED_BREAKDOWN"
    assert "Krait: warning: DIVERGED_TRUE_RESIDUAL" in output


def test_values_that_change_behind_petscs_back_are_seen(run):
    options = "-change_array -pc_type none"
    assert_alike(run(SCENES, f"{options} -ksp_type krait"), run(SCENES, options))


@pytest.mark.parametrize(
    ("kind", "ranks"),
    [
        ("aij", 1),
        ("aij", 2),
        ("baij", 1),
        ("dense", 1),
        ("sbaij -symmetric -real -mat_ignore_lower_triangular", 1),
    ],
)
def test_a_penalty_hides_no_such_change(run, kind, ranks):
    options = f"-penalty -change_array -mat_type {kind} -pc_type jacobi -ksp_type krait"
    assert_solved(run(SCENES, f"{options} -krait_ksp_rtol 1e-10", ranks), 1e-2)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("method", ["gmres", "bicg"])  # bicg also solves with the transpose
def test_preonly_may_be_inexact_inside_a_preconditioner(run, method, ranks):
    options = f"-ksp_type {method} -pc_type bjacobi -sub_pc_type ilu"
    ours = run(SCENES, f"{options} -sub_ksp_type krait -sub_krait_ksp_type preonly", ranks)
    assert "warning" not in ours
    assert_alike(ours, run(SCENES, options, ranks))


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


@pytest.mark.parametrize("ranks", [1, 2])
def test_petscs_log_has_the_steps_of_each_solve(run, ranks):
    log = run(SCENES, "-ksp_type krait -log_view", ranks)
    steps = {"KraitTakeMat": 3, "KraitSetUp": 3, "KraitTakeVec": 6, "KraitSolve": 3}
    assert {
        name: int(count) for name, count in re.findall(r"^(Krait\w+) +(\d+) ", log, re.M)
    } == steps


def test_a_misspelt_option_gets_a_warning(run):
    assert "-ksp_rtoll" in run(SCENES, "-ksp_type krait -krait_ksp_rtoll 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-shell -no_entries -ksp_type gmres -pc_type krait", "type shell has no entries"),
        ("-get_factor -ksp_type gmres -pc_type krait", "factors are no PETSc matrix"),
        ("-krait_ksp_type magic", "magic"),
        ("-krait_pc_type magic", "magic"),
        ("-zero_pivot -ksp_error_if_not_converged", "options start with -krait_"),
    ],
)
def test_a_refusal_names_the_cause(run, options, message):
    assert message in run(SCENES, f"-ksp_type krait {options}", fails=True)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_tutorial(run, ranks):
    options = "-ksp_type krait -krait_ksp_type cg -krait_pc_type gamg"
    assert run("tutorials/09-from-petsc.c", options, ranks) == "The middle is at 1.0000\n"
