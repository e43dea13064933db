import numpy as np
import pytest
from scipy.sparse.linalg import splu

from conftest import EX19
from krait_bench.interfaces import problems, table
from krait_bench.runner import Runner


def test_each_interface_solves_each_problem(monkeypatch):
    """The rivals are tried on the first problem only, since each needs a process."""
    for feature in table.FEATURES[1:]:
        monkeypatch.setattr(feature, "rivals", {})
    measured = table.measure(Runner(EX19.parents[1], 1, None), "cpu", [500])
    assert {"C++, first", "C, first", "`krait-solve`, first", "SciPy"} <= set(measured.columns)
    assert len(measured.rows) == 7
    for row in measured.rows:
        assert "failed" not in row
        for heading, cell in zip(measured.columns, row, strict=True):
            is_lacking = row[0] == "New values" and "krait-solve" in heading
            if heading.endswith(", first"):
                assert cell is None if is_lacking else cell > 0


@pytest.mark.parametrize("make", [problems.pressure, problems.flow, problems.levelling])
def test_only_a_right_answer_counts(make):
    problem = make(500, np.random.default_rng(0))
    matrix = problem.matrices[0]
    x = splu((matrix.T @ matrix).tocsc()).solve(matrix.T @ problem.b.T).T
    assert problem.is_solved_by(x, 0)
    assert not problem.is_solved_by(x * (1 + 1e-5), 0)
    assert not problem.is_solved_by(x * np.nan, 0)
