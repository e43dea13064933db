"""PETSc's CUDA matrices and vectors. Without them or a GPU, all of this is skipped."""

import json
import re

import pytest
from reports import COUPLED, KRAIT, SCENES, assert_alike, assert_carried_over, assert_solved

CUDA = "-mat_type aijcusparse -use_gpu_aware_mpi 0"
SPLIT = "-pc_type fieldsplit -name_fields -fieldsplit_u_pc_type lu -fieldsplit_p_pc_type jacobi"


@pytest.fixture(scope="module", autouse=True)
def _gpu(run, petsc_has):
    if not petsc_has("HAVE_CUDA") or "on the GPU" not in run(SCENES, KRAIT):
        pytest.skip("this needs a GPU, and a PETSc that was built with CUDA")


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("-pc_type jacobi -ksp_initial_guess_nonzero", 1),
        ("-pc_type jacobi -new_entry", 1),
        ("-pc_type jacobi -new_entry", 2),
        ("-pc_type jacobi -new_matrix", 1),
        ("-pc_type jacobi -singular", 2),
        ("-pc_type jacobi -transpose", 1),
        ("-pc_type jacobi -own_test", 1),
        ("-pc_type none -change_device_array", 1),
        ("-pc_type ilu -shell", 1),
        ("-pc_type sor -pc_sor_its 2", 1),  # which Krait has PETSc apply
        ("-pc_type jacobi -krait_device cpu -options_left 0", 1),
    ],
)
def test_krait_as_the_solver(run, options, ranks):
    ours = run(SCENES, f"{CUDA} {options} -ksp_type krait", ranks)
    assert_alike(ours, run(SCENES, f"{CUDA} {options}", ranks))


def test_a_penalty_hides_no_change_of_the_array_on_the_gpu(run):
    options = "-penalty -change_device_array -pc_type jacobi -ksp_type krait -krait_ksp_rtol 1e-10"
    assert_solved(run(SCENES, f"{CUDA} {options}"), 1e-2)


@pytest.mark.parametrize("stream", ["", "-root_device_context_stream_type nonblocking"])
def test_a_solve_waits_for_the_kernels_that_petsc_has_queued(run, stream):
    """PETSc 3.23's own solvers fail on a non-blocking stream, so they run on the host here."""
    options = "-pc_type jacobi -change_late"
    assert_alike(run(SCENES, f"{CUDA} {stream} {options} -ksp_type krait"), run(SCENES, options))


@pytest.mark.parametrize("options", ["-new_entry", "-change_late"])
def test_krait_as_the_preconditioner(run, options):
    assert_alike(run(SCENES, f"{CUDA} {options} -pc_type krait"), run(SCENES, f"{CUDA} {options}"))


@pytest.mark.parametrize(("change", "ranks"), [("", 1), ("-new_entry", 1), ("-new_entry", 2)])
def test_a_large_matrix_is_uploaded_once_for_each_assembly(run, change, ranks):
    """Its arrays are pinned for that, and PETSc is free to move them afterwards."""
    options = f"{CUDA} -large -pc_type jacobi {change}"
    output = run(SCENES, f"{options} -ksp_type krait -log_view", ranks)
    assert_alike(output, run(SCENES, options, ranks))
    counts = dict(re.findall(r"^(KraitUpload|MatCUSPARSCopyTo) +(\d+)", output, re.M))
    assert counts["KraitUpload"] == counts["MatCUSPARSCopyTo"]
    assert 2 <= int(counts["KraitUpload"]) <= 2 * ranks


def test_the_columns_are_pinned_only_for_a_new_pattern(run):
    output = run(SCENES, f"{CUDA} -large -pc_type jacobi -ksp_type krait -info :mat")
    entries = 5 * 700**2 - 4 * 700
    values, columns, new_values = map(int, re.findall(r"Krait has pinned (\d+) bytes", output))
    assert values == new_values in (8 * entries, 16 * entries)
    assert columns == 4 * entries


def test_field_splits_carry_over(run):
    ours = run(COUPLED, f"{CUDA} {SPLIT} {KRAIT}")
    assert_carried_over(ours)
    assert_alike(ours, run(COUPLED, SPLIT))


def copies_in(profile):
    """How often Krait has copied a vector or a matrix, by the name of the event."""
    events = json.loads(profile.read_text())["stages"][0]["events"]
    pattern = r"(VecCUDA|MatCUSPARS)Copy(To|From)"
    return {e["name"]: e["count"]["max"] for e in events if re.fullmatch(pattern, e["name"])}


@pytest.mark.parametrize("role", ["-ksp_type", "-pc_type"])
def test_nothing_passes_through_the_host(run, role, tmp_path):
    """The third solve has values that PETSc has changed on the GPU."""
    profile = tmp_path / "profile.json"
    options = f"-springs_alone -ksp_max_it 2000 {role} krait -krait_pc_type gamg"
    options += f" -krait_log_view json:{profile} -log_view"
    output = run(COUPLED, f"{CUDA} {options}")
    assert_solved(output, 2e-7)
    assert copies_in(profile) == {}
    petscs = re.findall(r"^(\w+Copy(?:To|Fr\w*)) +(\d+)", output, re.M)
    assert petscs == [("MatCUSPARSCopyTo", "1")]  # it was assembled on the host

    run(COUPLED, options)
    assert copies_in(profile)["VecCUDACopyFrom"] >= 3  # as it must for a vector on the host


@pytest.mark.parametrize(("matrix", "ranks"), [("-springs_alone", 2), ("-nest", 1)])
def test_of_several_blocks_only_the_pattern_comes_from_the_host(run, matrix, ranks, tmp_path):
    profile = tmp_path / "profile.json"
    options = f"{matrix} -pc_type jacobi -ksp_max_it 8"
    ours = f"-ksp_type krait -krait_log_view json:{profile} -log_view"
    output = run(COUPLED, f"{CUDA} {options} {ours}", ranks)
    assert_alike(output, run(COUPLED, options, ranks))
    copies = copies_in(profile)
    assert (copies["MatCUSPARSCopyTo"], copies.get("MatCUSPARSCopyFr")) == (3, None)  # with zeros
    assert "MatCUSPARSCopyFr" not in output
