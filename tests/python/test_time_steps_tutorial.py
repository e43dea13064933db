"""tutorials/16-time-steps.py"""

import runpy
import subprocess
from pathlib import Path

import pytest

from conftest import EX19
from krait_plot import InputError

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "tutorials/16-time-steps.py"))


def test_the_picture_marks_the_steps_that_set_up():
    options = "-side 20 -pc_type gamg -ksp_update_depth keep -ksp_update_interval 25"
    with Path("run.txt").open("w") as log:
        program = EX19.parents[1] / "tutorials/16-time-steps"
        subprocess.run([program, *options.split()], stdout=log, check=True)
    times, marks = SCRIPT["draw"]({"auto": SCRIPT["read"](Path("run.txt"))}).axes[0].lines
    assert list(times.get_xdata()) == list(range(1, 90))
    assert (marks.get_label(), list(marks.get_xdata())) == ("auto took afresh", [25, 50, 75])


def test_other_text_is_refused():
    Path("other.txt").write_text("Step by step\n")
    with pytest.raises(InputError, match=r"other\.txt does not hold the output of 16-time-steps"):
        SCRIPT["read"](Path("other.txt"))
