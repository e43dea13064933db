"""Compares cavities at Re = 100 with the centre-line velocities of Ghia, Ghia and Shin."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from krait_plot import InputError, output, vts

# y, and u over the lid's speed, along x = 1/2 at Re = 100. From Table I of U. Ghia, K. N. Ghia and
# C. T. Shin, Journal of Computational Physics 48 (1982), 387-411.
GHIA_Y, GHIA_U = np.transpose(
    [
        (0.0000, 0.00000),
        (0.0547, -0.03717),
        (0.0625, -0.04192),
        (0.0703, -0.04775),
        (0.1016, -0.06434),
        (0.1719, -0.10150),
        (0.2813, -0.15662),
        (0.4531, -0.21090),
        (0.5000, -0.20581),
        (0.6172, -0.13641),
        (0.7344, 0.00332),
        (0.8516, 0.23151),
        (0.9531, 0.68717),
        (0.9609, 0.73722),
        (0.9688, 0.78871),
        (0.9766, 0.84123),
        (1.0000, 1.00000),
    ]
)


class Profile(NamedTuple):
    grid: str
    y: vts.Array
    u: vts.Array


def read_profile(path: str) -> Profile:
    grid = vts.read(path)
    if "x_velocity" not in grid.fields:
        raise InputError(f"{path} has no field x_velocity")
    u = np.array([np.interp(0.5, grid.x, row) for row in grid.fields["x_velocity"][0]])
    if not np.isclose(u[-1], 100):
        raise InputError(f"{path} is not from a run with -lidvelocity 100")
    return Profile(f"{grid.x.size} x {grid.y.size}", grid.y, u / 100)


def print_table(profiles: list[Profile]) -> None:
    print(f"{'Grid':<12}{'Least u':>9}{'Difference':>12}{'Ratio':>7}")
    previous = None
    for grid, y, u in profiles:
        difference = np.abs(np.interp(GHIA_Y, y, u) - GHIA_U).max()
        ratio = f"{previous / difference:7.2f}" if previous else ""
        print(f"{grid:<12}{u.min():9.4f}{difference:12.4f}{ratio}")
        previous = difference
    print(f"{'Ghia et al.':<12}{GHIA_U.min():9.4f}")


def draw(profiles: list[Profile]) -> Figure:
    figure = Figure(figsize=(6.5, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for grid, y, u in profiles:
        axes.plot(u, y, label=grid)
    axes.plot(GHIA_U, GHIA_Y, "ko", markersize=4, label="Ghia, Ghia and Shin (1982)")
    axes.set(xlabel="u over the lid's speed", ylabel="y", title="The cavity at Re = 100, x = 1/2")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", metavar="FILE.vts", help="solutions from ex19")
    parser.add_argument("-o", type=Path, metavar="PICTURE", help="draw the profiles in this file")
    arguments = parser.parse_args()
    try:
        profiles = sorted(map(read_profile, arguments.files), key=lambda profile: profile.y.size)
        print_table(profiles)
        if arguments.o:
            output.save(draw(profiles), arguments.o)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
