"""The application systems at their smaller size, against the iterations that they should need."""

import pytest

from conftest import EX19
from krait_bench.applications import APPLICATIONS, command_for
from krait_bench.runner import Runner

MOST_ITERATIONS = {
    "poisson_p2": 12,
    "anisotropy": 30,
    "reservoir": 11,
    "graph": 20,
    "beam": 30,
    "rubber": 175,
    "supg": 20,
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_the_options_for_its_kind_solve_it(name, tmp_path):
    application = APPLICATIONS[name]
    command = command_for(name, application.sizes[0], tmp_path)
    run = Runner(EX19.parents[1], rounds=1, matrices=None).once(f"{command} {application.options}")
    assert run.counts[0] <= MOST_ITERATIONS[name]
    assert name != "graph" or run.complexity <= 3
