"""The program's own PC carries over with its settings, runs in PETSc, or gets a warning."""

import re

import pytest
from reports import (
    COUPLED,
    IN_PETSC,
    KRAIT,
    SCENES,
    assert_alike,
    assert_carried_over,
    assert_solved,
    counts_in,
    lines_of,
    solves_in,
)

SPLIT = "-pc_type fieldsplit -name_fields"
EXACT = "-fieldsplit_u_ksp_type preonly -fieldsplit_u_pc_type lu"
SCHUR = f"{SPLIT} {EXACT} -pc_fieldsplit_type schur -fieldsplit_p_pc_type jacobi"
ONE_STEP = "-fieldsplit_p_ksp_type preonly"
MULTIGRID = "-pc_type gamg -pc_gamg_coarse_eq_limit 20"


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("-pc_type sor -in_code", 2),
        ("-pc_type sor -pc_sor_omega 0.8 -pc_sor_local_forward", 1),
        ("-pc_type jacobi -pc_jacobi_type rowsum", 2),
        ("-pc_type ilu -in_code", 1),
        ("-pc_type icc -symmetric -real -hermitian -pc_factor_levels 1", 1),
        ("-pc_type asm -in_code", 2),
        ("-pc_type bjacobi -sub_pc_type lu", 2),
        ("-pc_type bjacobi -sub_ksp_type richardson -sub_ksp_max_it 2 -sub_pc_type jacobi", 2),
        ("-pc_type lu", 1),
        ("-pc_type cholesky -symmetric -mat_type sbaij -mat_ignore_lower_triangular", 1),
    ],
)
def test_settings_carry_over(run, options, ranks):
    ours = run(SCENES, f"{options} {KRAIT}", ranks)
    assert_carried_over(ours)
    assert_alike(ours, run(SCENES, options, ranks))


@pytest.mark.parametrize(
    ("options", "ranks", "cause"),
    [
        ("-pc_type sor -pc_sor_its 2", 1, "Krait has no -pc_sor_its"),
        ("-pc_type asm -pc_asm_type basic", 2, "Krait's asm is restricted"),
        ("-pc_type ilu -in_code -rare_ordering", 1, "'qmd' is unknown"),
        ("-pc_type bjacobi -sub_pc_type svd", 2, "-pc_type svd does not carry over"),
        ("-pc_type gamg -krait_pc_type shell", 1, "-krait_pc_type shell was given"),
    ],
)
def test_what_can_not_runs_in_petsc(run, options, ranks, cause):
    ours = run(SCENES, f"{options} {KRAIT}", ranks)
    assert re.search(f"{IN_PETSC}, since .*{cause}", ours)
    assert "was not used" not in ours
    assert_alike(ours, run(SCENES, options, ranks))


@pytest.mark.parametrize("ranks", [1, 2])
def test_gamg_takes_the_settings_that_it_has_and_warns_of_the_others(run, ranks):
    ours = run(SCENES, f"-pc_type gamg -in_code -mg_levels_ksp_max_it 3 {KRAIT}", ranks)
    assert re.findall("warning.*", ours) == [
        "warning: these settings have no effect in Krait: "
        "-pc_gamg_aggressive_coarsening -pc_gamg_repartition"
    ]
    same = "threshold 0.3", "coarse_eq_limit 10", "agg_nsmooths 0"
    options = " ".join(f"-krait_pc_gamg_{option}" for option in same)
    options += f" -krait_pc_type gamg -krait_mg_levels_ksp_max_it 3 {KRAIT}"
    assert_alike(ours, run(SCENES, options, ranks))
    assert_solved(ours, 1e-2)


@pytest.mark.parametrize("when", ["-tune_early", "-tune_late"])
@pytest.mark.parametrize(
    "method",
    ["gmres -get_restart", "gmres -ksp_gmres_restart 7", "gcr -get_restart -of_gcr", "richardson"],
)
def test_a_method_keeps_what_its_setters_were_given(run, method, when):
    options = f"-pc_type jacobi -method {method} {when}"
    ours, theirs = run(SCENES, f"{options} {KRAIT}"), run(SCENES, options)
    assert_carried_over(ours)
    assert_alike(ours, theirs)
    assert lines_of("restart", ours) == lines_of("restart", theirs)


def test_lgmres_keeps_its_settings(run):
    """Its first cycle is not PETSc's, so the same settings as options are the reference."""
    options = f"-pc_type jacobi -method lgmres {KRAIT}"
    by_options = run(SCENES, f"{options} -ksp_gmres_restart 4 -ksp_lgmres_augment 1")
    assert_alike(run(SCENES, f"{options} -tune_late"), by_options)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("-method gmres -tune_late -rare_settings -pc_type none", "in Krait: -ksp_gmres_haptol"),
        ("-method bcgsl -tune_late -set_ell", "KSPBCGSLSetEll() have no effect"),
        ("-method gmres -tune_early -orthogonalize", "not by the program's function"),
        ("-method gmres -tune_late -orthogonalize", "not by the program's function"),
        ("-method lsqr -pc_type none -tune_early -standard_error", "lsqr_compute_standard_error"),
        ("-method chebyshev -krait_ksp_type chebyshev", "its bounds only from options"),
        (f"{MULTIGRID} -tune_levels -build_pc", "on gamg's levels have no effect"),
        ("-method fgmres -modify_pc_early", "no function that modifies the PC"),
        ("-method fgmres -modify_pc_late", "no function that modifies the PC"),
        (f"{MULTIGRID} -rare_settings", "no effect in Krait: -pc_gamg_eigenvalues"),
        (f"{MULTIGRID} -tune_levels -tune_coarse", "on gamg's levels have no effect"),
        (f"{MULTIGRID} -tune_levels -tune_smoother", "on gamg's levels have no effect"),
    ],
)
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_setter_that_has_no_effect_gets_a_warning(run, options, warning, ranks):
    output = run(SCENES, f"{options} -ksp_type krait", ranks)
    [printed] = re.findall("warning.*", output)
    assert warning in printed
    assert_solved(output, 1e-2)


def test_gamg_takes_its_cycle_from_its_levels(run):
    ours = run(SCENES, f"{MULTIGRID} -pc_gamg_coarse_eq_limit 3 -tune_levels {KRAIT}")
    assert_carried_over(ours)
    by_option = f"{MULTIGRID} -pc_gamg_coarse_eq_limit 3 {KRAIT}"
    by_option += " -pc_mg_multiplicative_cycles 2 -pc_mg_cycle_type"
    assert_alike(ours, run(SCENES, f"{by_option} w"))
    assert solves_in(ours) != solves_in(run(SCENES, f"{by_option} v"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_gamg_that_the_program_applies_is_built_in_full(run, ranks):
    options = f"{MULTIGRID} -apply_pc -ksp_rtol 1e-10"
    ours = run(SCENES, f"{options} {KRAIT}", ranks)
    assert IN_PETSC not in ours
    sizes = [solves_in(output)[1][2][0] for output in (ours, run(SCENES, options, ranks))]
    assert sizes[0] == pytest.approx(sizes[1], rel=1e-2)


def test_reading_gamgs_settings_leaves_them_as_they_are(run):
    options = "-pc_type gamg -in_code -mg_coarse_pc_type svd -pc_gamg_threshold 0"
    ours = run(SCENES, f"{options} {KRAIT}")
    assert IN_PETSC in ours
    assert_alike(ours, run(SCENES, options))


def test_a_program_may_apply_half_of_its_pc(run):
    options = "-pc_type jacobi -apply_pc -left_half"
    assert_alike(run(SCENES, f"{options} -ksp_type krait"), run(SCENES, options))


def test_reordering_for_a_nonzero_diagonal_carries_over(run):
    options = f"-pc_type ilu -zero_pivot {KRAIT}"
    assert "DIVERGED_PC_FAILED" in run(SCENES, options)
    assert_solved(run(SCENES, f"{options} -rare_settings"), 1e-2)
    assert_solved(run(SCENES, f"{options} -pc_factor_nonzeros_along_diagonal"), 1e-2)


@pytest.mark.parametrize("thresholds", ["0.01,0.02", "0.01,0.01,0.3"])
def test_thresholds_for_coarser_levels_get_a_warning(run, thresholds):
    output = run(SCENES, f"-pc_type gamg -pc_gamg_threshold {thresholds} {KRAIT}")
    assert "uses the first level's threshold on all levels" in output


def test_a_monitor_of_singular_values_gets_a_warning(run):
    output = run(SCENES, f"-ksp_monitor_singular_value {KRAIT}")
    assert "estimated only after a solve" in output
    assert_solved(output, 1e-2)


def test_the_solver_of_a_split_has_the_latest_matrix(run):
    output = run(COUPLED, f"{SPLIT} {EXACT} -fieldsplit_p_pc_type jacobi -solve_split {KRAIT}")
    assert_carried_over(output)
    [[residual]] = lines_of("split", output)
    assert float(residual) < 1e-9


def test_the_settings_of_mumps_get_a_warning(run, petsc_has):
    if not petsc_has("HAVE_MUMPS"):
        pytest.skip("this PETSc has no MUMPS")
    output = run(SCENES, "-pc_type lu -tune_mumps -mat_mumps_icntl_14 50 -ksp_type krait", 2)
    assert "factor matrix from mumps have no effect" in output
    assert "no effect in Krait: -mat_mumps_icntl_14" in output
    assert_solved(output, 1e-12)


@pytest.mark.parametrize("ranks", [1, 2])
def test_hypre_is_kraits_classical_multigrid(run, ranks, petsc_has):
    if not petsc_has("HAVE_HYPRE") or petsc_has("USE_COMPLEX"):
        pytest.skip("this PETSc has no hypre for real scalars")
    boomer = "pc_hypre_boomeramg_"
    options = ["pc_type hypre", f"{boomer}max_coarse_size 10", f"{boomer}grid_sweeps_all 2"]
    ours = run(SCENES, " ".join(f"-{option}" for option in options) + f" {KRAIT}", ranks)
    assert_carried_over(ours)
    assert_solved(ours, 1e-2)
    direct = " ".join(f"-krait_{option}" for option in options)
    assert_alike(ours, run(SCENES, f"{direct} {KRAIT}", ranks))


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        f"{SPLIT} {EXACT} -fieldsplit_p_pc_type jacobi",
        f"{SPLIT} {EXACT} -pc_fieldsplit_type additive -nest -interleave",
        f"{SCHUR} {ONE_STEP} -pc_fieldsplit_schur_fact_type upper -nest -lazy_transpose",
        f"{SCHUR} {ONE_STEP} -pc_fieldsplit_schur_precondition selfp -interleave",
        f"{SCHUR} {ONE_STEP} -pc_fieldsplit_schur_fact_type diag -pc_fieldsplit_schur_scale 2",
        f"{SCHUR} {ONE_STEP} -pc_fieldsplit_schur_fact_type diag -set_scale",
        f"{SCHUR} -fieldsplit_p_ksp_rtol 1e-2",
        f"{SPLIT} -in_code -ksp_rtol 1e-3",
        "-pc_type fieldsplit -nest -fieldsplit_0_pc_type lu",
    ],
)
def test_field_splits_carry_over(run, options, ranks):
    ours = run(COUPLED, f"{options} {KRAIT}", ranks)
    assert_carried_over(ours)
    assert_alike(ours, run(COUPLED, options, ranks))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_detected_saddle_point_keeps_its_other_settings(run, ranks):
    options = (
        "-rigid -pc_type fieldsplit -pc_fieldsplit_detect_saddle_point -ksp_max_it 8 "
        "-pc_fieldsplit_schur_precondition selfp -fieldsplit_ksp_type preonly "
        "-fieldsplit_0_pc_type lu -fieldsplit_1_pc_type jacobi"
    )
    ours = run(COUPLED, f"{options} {KRAIT}", ranks)
    assert IN_PETSC not in ours
    assert_alike(ours, run(COUPLED, options, ranks))


def test_a_split_that_krait_lacks_leaves_the_pc_to_petsc(run):
    options = f"{SPLIT} {EXACT} -fieldsplit_p_pc_type svd"
    ours = run(COUPLED, f"{options} {KRAIT}")
    assert IN_PETSC in ours
    assert_alike(ours, run(COUPLED, options))
    assert_carried_over(run(COUPLED, f"{options} {KRAIT} -krait_fieldsplit_p_pc_type jacobi"))


@pytest.mark.parametrize("role", ["-ksp_type", "-pc_type"])
def test_the_blocks_of_a_nest_are_fields(run, role):
    ours = f"-nest {role} krait -krait_pc_type fieldsplit -krait_fieldsplit_0_pc_type lu"
    theirs = "-nest -pc_type fieldsplit -fieldsplit_0_pc_type lu"
    assert_alike(run(COUPLED, ours, 2), run(COUPLED, theirs, 2))


@pytest.mark.parametrize("ranks", [1, 2])
def test_coordinates_give_the_rigid_motions(run, ranks):
    def counts(options):
        output = run(COUPLED, f"-springs_alone -krait_pc_gamg_coarse_eq_limit 20 {options}", ranks)
        assert_solved(output, 2e-7)
        return counts_in(output)[0]

    with_modes = counts("-ksp_type krait -pc_type gamg -modes")
    assert with_modes < 0.7 * counts("-ksp_type krait -pc_type gamg")
    for options in [
        "-ksp_type krait -pc_type gamg -coordinates",
        "-ksp_type krait -early_coordinates",
        "-ksp_type krait -krait_pc_type gamg -coordinates",
        "-pc_type krait -krait_pc_type gamg -coordinates",
    ]:
        assert counts(options) == pytest.approx(with_modes, abs=1)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_split_keeps_its_near_null_space(run, ranks):
    options = f"{SPLIT} -nest {MULTIGRID.replace('-pc_', '-fieldsplit_u_pc_')} {KRAIT}"
    plain, with_modes = run(COUPLED, options, ranks), run(COUPLED, f"{options} -modes", ranks)
    assert_carried_over(with_modes)
    assert_solved(with_modes, 2e-7)
    assert counts_in(with_modes)[0] < 0.8 * counts_in(plain)[0]
