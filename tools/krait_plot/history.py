"""Draws residual norms against iterations."""

import math
from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from .monitor import Log, Step

TITLES = {"SNES": "Newton's method (SNES)", "KSP": "Linear solves (KSP)"}
NORMS = {"SNES": "Function norm", "KSP": "Residual norm"}


def draw(logs: Sequence[Log]) -> Figure:
    solvers = [solver for solver in TITLES if any(solver in log.steps for log in logs)]
    figure = Figure(figsize=(3 + 4 * len(solvers), 4.4))
    legend = {}
    for column, solver in enumerate(solvers, start=1):
        axes = figure.add_subplot(1, len(solvers), column)
        label_axes(axes, solver)
        axes.set_ylim(decades_round([step for log in logs for step in log.steps.get(solver, [])]))
        for number, log in enumerate(logs):
            steps = log.steps.get(solver, [])
            plot = partial(axes.plot, color=f"C{number}", marker="." if len(steps) <= 40 else "")
            if steps:
                (legend[log.name],) = plot(*curve(steps, is_true=False))
            if any(step.true_norm is not None for step in steps):
                label = f"{log.name}, true residual"
                (legend[label],) = plot(*curve(steps, is_true=True), linestyle="--")
            if any(step.iteration == 0 for step in steps[1:]):
                axes.set_xlabel("Iterations, one solve after another")

    entry_inches = 0.8 + 0.09 * max(map(len, legend))
    columns = max(1, int(figure.get_figwidth() / entry_inches))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=columns)
    return figure


def curve(steps: Sequence[Step], is_true: bool) -> tuple[list[int], list[float]]:
    """The solves end to end. NaN makes a gap between them, and for what has no logarithm."""
    x: list[int] = []
    y: list[float] = []
    start = 0
    for step in steps:
        if step.iteration == 0 and x:
            start = x[-1]
            x.append(start)
            y.append(math.nan)
        norm = step.true_norm if is_true else step.norm
        x.append(start + step.iteration)
        y.append(norm if norm is not None and 0 < norm < math.inf else math.nan)
    return x, y


def decades_round(steps: Sequence[Step]) -> tuple[float, float]:
    """Limits that give even a stalled solve two labelled ticks, and can't overflow."""
    norms = [n for step in steps for n in (step.norm, step.true_norm) if n and 0 < n < math.inf]
    powers = [min(max(math.log10(norm), -150), 150) for norm in norms] or [0]
    return 10.0 ** math.floor(min(powers) - 0.05), 10.0 ** math.ceil(max(powers) + 0.05)


def label_axes(axes: Axes, solver: str) -> None:
    axes.set(title=TITLES[solver], xlabel="Iterations", ylabel=NORMS[solver], yscale="log")
    axes.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    axes.yaxis.set_major_formatter("{x:.0e}")  # the usual formatters write mathtext
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid()
