# SPDX-License-Identifier: GPL-3.0-or-later
"""With Krait for every equation, the fields are those of OpenFOAM's own solvers."""

import numpy as np
import pytest
import small_cases

from krait_bench.openfoam.case import solves_in

TIGHT = 1e-10
RUNS = [
    pytest.param(make, ranks, id=f"{name}-{ranks}")
    for cases, counts in [
        (small_cases.ON_ONE_AND_TWO_RANKS, [1, 2]),
        (small_cases.ON_ONE_RANK, [1]),
        (small_cases.ON_TWO_RANKS, [2]),
    ]
    for name, make in cases.items()
    for ranks in counts
]


@pytest.mark.parametrize(("make", "ranks"), RUNS)
def test_fields_are_those_of_openfoam(foam, tmp_path, make, ranks):
    theirs = make(foam, tmp_path / "theirs", ranks)
    theirs.replace("system/**/f[av]Solution", r"\brelTol\s+\S+;", "relTol 0;")
    theirs.replace("system/**/f[av]Solution", r"\btolerance\s+\S+;", f"tolerance {TIGHT};")
    # In a uniform field, rounding errors decide what a limiter does.
    theirs.replace("system/**/fvSchemes", r"limitedLinearV? 1", "upwind")
    ours = theirs.copy(tmp_path / "ours")
    ours.use_krait_for_all()
    their_log, log = theirs.run_steps(4), ours.run_steps(4)

    assert {solve.solver for solve in solves_in(log)} - {"diagonal"} == {"krait"}
    for solve, their_solve in zip(solves_in(log), solves_in(their_log), strict=True):
        assert solve.initial == pytest.approx(their_solve.initial, rel=1e-3, abs=1e-7)
        assert solve.final < (TIGHT if their_solve.final < TIGHT else 10 * their_solve.final)
    expected, fields = theirs.written_fields(), ours.written_fields()
    assert expected
    for name, values in expected.items():
        assert np.abs(np.subtract(fields[name], values)).max() <= 1e-5 * np.abs(values).max(), name


def test_pitz_daily_converges_in_as_many_steps(foam, tmp_path):
    theirs = small_cases.pitz_daily(foam, tmp_path / "theirs", 1)
    ours = theirs.copy(tmp_path / "ours")
    ours.set_solver("p", "solver krait;")
    logs = [case.run_application() for case in (theirs, ours)]

    assert all("SIMPLE solution converged" in log for log in logs)
    their_steps, steps = (len(solves_in(log, "p")) for log in logs)
    assert steps == pytest.approx(their_steps, rel=0.05)


def test_a_singular_equation_is_solved(foam, tmp_path):
    """Steady conduction in a closed cube evens the temperature out."""
    case = small_cases.cube(foam, tmp_path / "case", 1)
    first = " ".join(map(str, np.random.default_rng(0).uniform(300, 400, 16**3)))
    case.write(
        "0/T",
        f"dimensions [0 0 0 1 0 0 0]; internalField nonuniform List<scalar> {16**3} ({first});"
        'boundaryField { ".*" { type zeroGradient; } }',
        kind="volScalarField",
    )
    case.add("constant/transportProperties", "DT 1;")
    case.add("system/fvSchemes", "ddtSchemes { default steadyState; }")
    case.add("system/fvSolution", "SIMPLE {} solvers { T { solver krait; tolerance 1e-9; } }")
    case.replace("system/controlDict", "icoFoam", "laplacianFoam")
    case.load_adapter()

    assert solves_in(case.run_steps(1))[0].final < 1e-9
    temperature = np.array(case.written_fields()["T"])
    assert 300 < temperature.min() <= temperature.max() < min(400, temperature.min() + 1e-4)
