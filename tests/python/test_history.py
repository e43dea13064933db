import os
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

GAP = np.nan


def write_log(name, steps, indent=""):
    lines = [
        f"{indent}{iteration:3} KSP Residual norm {norm:14.12e}\n" for iteration, norm in steps
    ]
    with Path(name).open("a") as log:
        log.writelines(lines)


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_cavity_has_a_curve_for_each_solver(ex19, plot):
    log = ex19("-snes_monitor -ksp_monitor -ksp_converged_reason")
    Path("log").write_text(log)
    newton, linear = plot("history", "log").axes

    norms = [float(line.split()[-1]) for line in log.splitlines() if "SNES Function" in line]
    assert_array_equal(newton.lines[0].get_xydata(), list(enumerate(norms)))
    counts = [int(count) for count in re.findall(r"CONVERGED_\w+ iterations (\d+)", log)]
    x, y = linear.lines[0].get_data()
    assert x[-1] == sum(counts)
    assert np.isnan(y).sum() == len(counts) - 1
    assert newton.get_yscale() == linear.get_yscale() == "log"


def test_inner_solvers_leave_the_outer_curve_alone(ex19, plot):
    options = "-ksp_monitor -ksp_type fgmres -pc_type bjacobi -sub_ksp_type gmres -sub_ksp_max_it 3"
    Path("outer").write_text(ex19(options))
    Path("both").write_text(ex19(options + " -sub_ksp_monitor"))
    assert "sub_ solve" in Path("both").read_text()
    outer, both = plot("history", "outer", "both").axes[0].lines
    assert_array_equal(outer.get_xydata(), both.get_xydata())


@pytest.mark.parametrize("also", ["", "-ksp_monitor"])
def test_the_true_residual_has_its_own_curve(ex19, plot, also):
    log = ex19(f"-ksp_monitor_true_residual {also}")
    Path("log").write_text(log)
    figure = plot("history", "log")
    assert legend_of(figure) == ["log", "log, true residual"]
    rows = [line.split() for line in log.splitlines() if "true resid" in line]
    for line, column in zip(figure.axes[0].lines, [5, 9], strict=True):
        norms = np.array(line.get_ydata())
        assert_array_equal(norms[~np.isnan(norms)], [float(row[column]) for row in rows])


def test_wide_iteration_numbers_do_not_change_the_depth(plot):
    steps = [(n, 1 + n % 2) for n in range(1002)]
    write_log("log", [(1000, 9)], indent="    ")
    write_log("log", steps, indent="  ")
    assert_array_equal(plot("history", "log").axes[0].lines[0].get_xydata(), steps)


def test_solves_follow_each_other_with_gaps(plot):
    write_log("log", [(0, 8), (1, 4), (2, 0), (0, 2), (1, np.inf), (2, np.nan)])
    x, y = plot("history", "log").axes[0].lines[0].get_data()
    assert_array_equal(x, [0, 1, 2, 2, 2, 3, 4])
    assert_array_equal(y, [8, 4, GAP, GAP, 2, GAP, GAP])


@pytest.mark.parametrize(
    ("norms", "limits"), [([0.0302, 0.0301], (0.01, 0.1)), ([2, 1e305], (1, 1e151))]
)
def test_a_stalled_or_diverged_solve_has_whole_decades(plot, norms, limits):
    write_log("log", enumerate(norms))
    assert plot("history", "log").axes[0].get_ylim() == pytest.approx(limits)


def test_a_line_cut_short_is_left_out(plot):
    write_log("log", [(0, 1e-3), (1, 2e-15)])
    Path("log").write_text(Path("log").read_text()[:-2])
    assert_array_equal(plot("history", "log").axes[0].lines[0].get_xydata(), [(0, 1e-3)])


def test_file_names_label_the_curves_as_they_are(plot):
    names = ["_first", "$a_{$", os.fsdecode(b"caf\xe9")]
    for name in names:
        write_log(name, [(0, 1), (1, 0.5)])
    figure = plot("history", *names)
    assert legend_of(figure) == ["_first", "$a_{$", "caf\N{REPLACEMENT CHARACTER}"]
    assert len({line.get_color() for line in figure.axes[0].lines}) == 3
    assert not any(
        "$" in label.get_text() for label in figure.axes[0].get_yticklabels(which="both")
    )


def test_a_log_with_nothing_to_draw_is_refused(refusal):
    Path("quiet").write_bytes(b"Number of SNES iterations = 2\n\xff")
    assert "quiet has no monitor lines" in refusal("history", "quiet")
    write_log("lost", [(0, np.nan)])
    assert "lost has no norm" in refusal("history", "lost")
