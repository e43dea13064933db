"""The application systems at their smaller size, against the iterations that they should need."""

import re

import pytest

from conftest import EX19
from krait_bench.applications import APPLICATIONS, command_for
from krait_bench.coupled import CASES
from krait_bench.runner import RunError, Runner

MOST_ITERATIONS = {
    "poisson_p2": 12,
    "anisotropy": 30,
    "reservoir": 11,
    "graph": 20,
    "beam": 30,
    "rubber": 175,
    "supg": 20,
    "stokes": 50,
    "two_phase": 25,
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_the_options_for_its_kind_solve_it(name, tmp_path):
    application = APPLICATIONS[name]
    command = command_for(name, application.sizes[0], tmp_path)
    run = solved(f"{command} {application.options}")
    assert run.counts[0] <= MOST_ITERATIONS[name]
    assert name != "graph" or run.complexity <= 3


def solved(command):
    try:
        return Runner(EX19.parents[1], rounds=1, matrices=None).once(command)
    except RunError as error:
        if "KRAIT_COMPLEX" in str(error):
            pytest.skip("this build has no complex scalars")
        raise


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.system)
def test_a_coupled_system_takes_its_peers_iterations(case, tmp_path):
    command = command_for(case.system, case.sizes[0], tmp_path, case.with_pmat)
    assert solved(f"{command} {case.options}").counts[0] == pytest.approx(
        case.reference[0], rel=0.1
    )


@pytest.mark.parametrize(
    ("name", "size"),
    [(name, known.sizes[0]) for name, known in APPLICATIONS.items()]
    + [("oseen", 32), ("helmholtz", 100)],
)
def test_auto_solves_it(name, size, tmp_path):
    output = solved(f"{command_for(name, size, tmp_path)} -pc_type auto").output
    assert float(re.search(r"True residual: (\S+)", output)[1]) < 1.01e-8
    assert name in ("oseen", "helmholtz", "rubber") or "gave up" not in output


@pytest.mark.parametrize(("size", "chosen"), [(5, "cholesky"), (11, "gamg")])
def test_rubber_is_factored_only_while_that_is_cheaper(size, chosen, tmp_path):
    """CG's residual rises at first, which is no reason to set up again in another precision."""
    run = solved(f"{command_for('rubber', size, tmp_path)} -pc_type auto")
    assert f"chose {chosen}" in run.output
    assert run.output.count("gave up") == (chosen == "cholesky")
    assert chosen == "gamg" or run.counts[0] <= 25
