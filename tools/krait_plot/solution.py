"""Draws the fields on a grid: in colour, or as lines if the grid has one dimension."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import InputError
from .vts import Array, Grid

VELOCITY = ("x_velocity", "y_velocity")
MOST_COLUMNS = 3


def draw(grid: Grid, names: Sequence[str] | None, velocity: Sequence[str] | None) -> Figure:
    """Draws a panel for each of `names`, or by default for the speed and each other field."""
    middle = grid.z.size // 2
    fields = {name: values[middle] for name, values in grid.fields.items()}
    is_line = 1 in (grid.x.size, grid.y.size)

    if velocity is None and not is_line and all(name in fields for name in VELOCITY):
        velocity = VELOCITY
    flow = [field_named(name, fields) for name in velocity or ()]
    if flow:
        fields = {"speed": np.hypot(flow[0], flow[1])} | fields
    shown = names or [name for name in fields if name not in (velocity or ())]

    figure, panels = make_panels(len(shown))
    for axes, name in zip(panels, shown, strict=True):
        values = field_named(name, fields)
        lost = np.count_nonzero(~np.isfinite(values))
        axes.set_title(f"{name} ({lost} not finite)" if lost else name)
        if is_line:
            draw_line(axes, grid, values)
            continue
        ink = draw_colours(axes, grid, values)
        if flow and (names or name == "speed"):
            axes.streamplot(
                grid.x,
                grid.y,
                flow[0],
                flow[1],
                color=ink,
                density=1.2,
                linewidth=0.6,
                arrowsize=0.7,
            )
    if grid.z.size > 1:
        figure.suptitle(f"z = {grid.z[middle]:.3g}")
    return figure


def field_named(name: str, fields: dict[str, Array]) -> Array:
    if name not in fields:
        raise InputError(f"there is no field {name!r}; the fields are {', '.join(fields)}")
    return fields[name]


def make_panels(count: int) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / MOST_COLUMNS)
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(4.9 * columns, 4.1 * rows))
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def draw_line(axes: Axes, grid: Grid, values: Array) -> None:
    label, places = ("y", grid.y) if grid.y.size > 1 else ("x", grid.x)
    axes.plot(places, values.ravel(), marker="." if places.size <= 50 else "")
    axes.set_xlabel(label)
    axes.grid()


def draw_colours(axes: Axes, grid: Grid, values: Array) -> str:
    """Returns a colour that shows on top of these."""
    finite = values[np.isfinite(values)]
    low, high = colour_range(finite)
    has_both_signs = min(-low, high) > 0.05 * (high - low)
    if has_both_signs:
        high = max(-low, high)
        low = -high
    mesh = axes.pcolormesh(
        grid.x,
        grid.y,
        values,
        cmap="RdBu_r" if has_both_signs else "viridis",
        vmin=low,
        vmax=high,
        shading="gouraud" if values.size < 200**2 else "nearest",
        rasterized=True,
    )
    clipped = np.any(finite < low) + 2 * np.any(finite > high)
    axes.figure.colorbar(
        mesh,
        cax=axes.inset_axes((1.04, 0, 0.05, 1)),
        extend=("neither", "min", "max", "both")[clipped],
    )
    axes.set(xlabel="x", ylabel="y", xlim=grid.x[[0, -1]], ylim=grid.y[[0, -1]], aspect="equal")
    return "0.15" if has_both_signs else "white"


def colour_range(values: Array) -> tuple[float, float]:
    """The values' range, less any long tail, such as the vorticity's at the corners of a lid."""
    if values.size == 0:
        return 0, 1
    least, low, high, most = np.percentile(values, [0, 5, 95, 100])
    reach = (high - low) or math.inf
    return (low if low - least > reach else least), (high if most - high > reach else most)
