"""Reads what the programs here print."""

import re

import pytest

SCENES = "tests/bindings/petsc/scenes.c"
COUPLED = "tests/bindings/petsc/coupled.c"
NUMBER = r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
KRAIT = "-ksp_type krait -ksp_view"
IN_PETSC = "The shell is PETSc's own PC"


def lines_of(label, output):
    return [line.split()[1:] for line in output.splitlines() if line.startswith(f"{label}:")]


def solves_in(output):
    """The reason, the iterations, and the norm of x followed by the history."""
    solves = lines_of("solve", output)
    assert len(solves) == 3, output
    return [(reason, int(count), [*map(float, rest)]) for reason, count, *rest in solves]


def counts_in(output):
    return [count for _, count, _ in solves_in(output)]


def assert_alike(ours, theirs):
    for own, other in zip(solves_in(ours), solves_in(theirs), strict=True):
        assert own[:2] == other[:2]
        assert own[2] == pytest.approx(other[2], rel=1e-4, abs=1e-12)


def assert_solved(output, tolerance):
    """By the residuals that PETSc's own products give."""
    assert all(reason.startswith("CONVERGED") for reason, _, _ in solves_in(output))
    assert max(float(residual) for (residual,) in lines_of("residual", output)) < tolerance


def assert_same_text(ours, theirs, tolerance=1e-3, noise=1e-10):
    assert re.sub(NUMBER, "", ours) == re.sub(NUMBER, "", theirs)
    numbers = [[*map(float, re.findall(NUMBER, text))] for text in (ours, theirs)]
    assert numbers[0] == pytest.approx(numbers[1], rel=tolerance, abs=noise)


def assert_carried_over(output):
    """For a run under -ksp_view."""
    assert re.search(r"Krait \S+ on the", output)
    assert IN_PETSC not in output
    assert "warning:" not in output
