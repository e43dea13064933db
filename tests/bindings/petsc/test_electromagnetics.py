"""Programs that use hypre's ams and ads."""

import pytest
from reports import KRAIT, assert_carried_over, assert_solved, counts_in

LATTICE = "tests/bindings/petsc/lattice.c"


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(("scene", "pc"), [("", "ams"), ("-faces", "ads")])
@pytest.mark.parametrize(
    "route", [KRAIT, "-options_first -ksp_view -pc_type krait -krait_pc_type {pc}"]
)
def test_the_mesh_reaches_the_same_type_in_krait(run, petsc_has, scene, pc, route, ranks):
    if not petsc_has("HAVE_HYPRE"):
        pytest.skip("this PETSc has no hypre")
    options = f"{scene} {route.format(pc=pc)} -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned"
    output = run(LATTICE, options, ranks)
    assert_carried_over(output)
    assert f"type: {pc}" in output
    assert_solved(output, 2e-8)
    assert max(counts_in(output)) <= 20
