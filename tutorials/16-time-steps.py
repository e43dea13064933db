"""Draws the cost of each step from what three runs of 16-time-steps have printed."""

import argparse
import re
import sys
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from krait_plot import InputError, output

RUNS = {  # the label and the colour of each
    "auto": ("auto", "tab:blue"),
    "always": ("Set up at each step", "0.55"),
    "never": ("Never set up again", "tab:orange"),
}
MARKERS = {"smoothers": ".", "coarse_values": "s", "set_up": "v", "afresh": "^"}


class Step(NamedTuple):
    number: int
    milliseconds: float
    update: str


def read(path: Path) -> list[Step]:
    """The steps after step 0, whose first set-up costs the same in each run."""
    lines = re.findall(r"Step (\d+): (\S+) ms, \d+ iterations, (\w+)", path.read_text())
    if len(lines) < 2:
        raise InputError(f"{path} does not hold the output of 16-time-steps")
    return [Step(int(number), float(time), update) for number, time, update in lines[1:]]


def draw(runs: dict[str, list[Step]]) -> Figure:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, steps in runs.items():
        (label, colour), (numbers, times, _) = RUNS[name], zip(*steps, strict=True)
        label += f": {sum(times) / len(times):.3g} ms a step"
        axes.plot(numbers, times, color=colour, label=label, zorder=3 if name == "auto" else 2)
    for update, marker in MARKERS.items():
        if marked := [step for step in runs["auto"] if step.update == update]:
            numbers, times, _ = zip(*marked, strict=True)
            axes.plot(numbers, times, marker, color="navy", label=f"auto took {update}", zorder=4)
    axes.set(xlabel="Time step", ylabel="Milliseconds for new values and a solve", yscale="log")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter())
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in RUNS:
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", type=Path, required=True, help="the picture")
    arguments = parser.parse_args()
    try:
        output.save(draw({name: read(getattr(arguments, name)) for name in RUNS}), arguments.o)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
