"""Draws docs/openfoam.png: pitzDaily with Krait, and with its own solvers."""

import argparse
import tempfile
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from krait_bench.openfoam.case import Case, OpenFoam, solves_in
from krait_bench.openfoam.catalogue import RECIPES
from krait_bench.runner import ROOT


def draw_speed(figure: Figure, axes: Axes, case: Case) -> None:
    case.run("postProcess -func writeCellCentres -latestTime")
    fields = case.written_fields()
    cells = Triangulation(fields["Cx"], fields["Cy"])
    corners_x = cells.x[cells.triangles]
    corners_y = cells.y[cells.triangles]
    spans = np.hypot(np.ptp(corners_x, axis=1), np.ptp(corners_y, axis=1))
    cells.set_mask((spans > 0.008) | ((corners_x.mean(axis=1) < 0) & (corners_y.mean(axis=1) < 0)))
    speed = np.linalg.norm(np.reshape(fields["U"], (-1, 3)), axis=1)
    figure.colorbar(axes.tricontourf(cells, speed, 20), label="m/s", ticks=[0, 5, 10], aspect=8)
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.set_title("pitzDaily's flow, with Krait for every equation")


def draw_residuals(axes: Axes, logs: dict[str, str]) -> None:
    for (solvers, log), line in zip(logs.items(), ["-", "--"], strict=True):
        for field, colour in [("p", "tab:blue"), ("Ux", "tab:orange")]:
            residuals = [solve.initial for solve in solves_in(log, field)]
            label = f"{field}, {solvers} ({len(residuals)} steps)"
            axes.semilogy(residuals, line, color=colour, linewidth=1, label=label)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("SIMPLE step")
    axes.set_ylabel("Initial residual")
    axes.legend(fontsize=8, ncols=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("openfoam", type=Path, help="the conda environment of OpenFOAM v2412")
    parser.add_argument("adapter", type=Path, help="libkraitFoam.so")
    arguments = parser.parse_args()
    foam = OpenFoam(arguments.openfoam.absolute(), arguments.adapter.absolute())
    style = matplotlib.style.context(ROOT / "tools/krait_plot/krait.mplstyle")
    with tempfile.TemporaryDirectory() as scratch, style:
        theirs = RECIPES["pitzDaily"].make(foam, Path(scratch) / "theirs", 1)
        ours = theirs.copy(Path(scratch) / "ours")
        ours.use_krait_for_all()
        logs = {"Krait": ours.run_application(), "OpenFOAM": theirs.run_application()}
        figure = Figure(figsize=(7, 4.4))
        flow, residuals = figure.subplots(2, height_ratios=[1, 2])
        draw_speed(figure, flow, ours)
        draw_residuals(residuals, logs)
        figure.savefig(ROOT / "docs/openfoam.png")


if __name__ == "__main__":
    main()
