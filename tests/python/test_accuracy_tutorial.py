"""tutorials/02-accuracy.py"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def compare(*words):
    return subprocess.run(
        [sys.executable, ROOT / "tutorials/02-accuracy.py", *words],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tools")},
        capture_output=True,
        text=True,
    )


def test_the_difference_from_ghia_halves(ex19):
    for n in (2, 3):
        ex19(
            f"-da_grid_x 17 -da_grid_y 17 -da_refine {n} -lidvelocity 100 -grashof 0 "
            f"-pc_type mg -snes_grid_sequence {n} -snes_view_solution vtk:{n}.vts"
        )
    run = compare("3.vts", "2.vts", "-o", "accuracy.png")
    assert (run.returncode, run.stderr) == (0, "")
    size, _, _, least, _, ratio = run.stdout.splitlines()[2].split()
    assert size == "129"
    assert float(least) == pytest.approx(-0.148, abs=5e-4)  # PETSc's
    assert float(ratio) == pytest.approx(2, abs=0.15)
    assert Path("accuracy.png").exists()


def test_another_flow_is_refused(ex19):
    ex19("-snes_view_solution vtk:slow.vts")
    run = compare("slow.vts")
    assert run.returncode == 2
    assert run.stderr == "error: slow.vts is not from a run with -lidvelocity 100\n"
