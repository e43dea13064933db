"""The tutorial's tuning fork, against beam theory and SciPy."""

import re
import sys

import pytest
from test_programs import run, tutorial


def test_the_fork_sounds_a_little_below_a_clamped_beam(tmp_path):
    pytest.importorskip("skfem")
    done = run(sys.executable, tutorial("18-vibration.py"), tmp_path / "fork.png")
    assert done.returncode == 0, done.stderr
    assert " 6 modes of a rigid body" in done.stdout
    lowest, *_, by_beam = map(float, re.findall(r"(\S+) Hz", done.stdout))
    assert 0.9 * by_beam < lowest < by_beam
    assert float(done.stdout.split()[-1]) < 1e-6
    assert (tmp_path / "fork.png").exists()
