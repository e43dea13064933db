"""Reads the VTK structured grids that -snes_view_solution vtk:FILE writes."""

import math
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from . import InputError

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Grid:
    x: Array
    y: Array
    z: Array
    fields: dict[str, Array]  # each is indexed [k, j, i]


def read(path: str) -> Grid:
    try:
        return parse(ElementTree.parse(path).getroot())
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"{path} is not a VTK XML file in text form: {error}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def parse(root: ElementTree.Element) -> Grid:
    grid = root.find("StructuredGrid")
    if grid is None:
        raise ValueError("it is not a VTK structured grid")
    points = grid.findall("Piece/Points/DataArray")
    if len(points) != 1:
        raise ValueError(f"it has {len(points)} pieces with points, and must have one")

    shape = shape_of(grid.get("WholeExtent", ""))
    fields = {}
    for number, array in enumerate(grid.findall("Piece/PointData/DataArray")):
        name = array.get("Name", str(number))
        fields[name] = values_of(array, shape, f"field {name!r}")
    if not fields:
        raise ValueError("it has no fields")
    x, y, z = axes_of(values_of(points[0], (*shape, 3), "the array of points"))
    return Grid(x, y, z, fields)


def shape_of(extent: str) -> tuple[int, ...]:
    bounds = [int(word) for word in extent.split()]
    sizes = [last - first + 1 for first, last in zip(bounds[::2], bounds[1::2], strict=False)]
    if len(bounds) != 6 or min(sizes) < 1:
        raise ValueError(f"its WholeExtent, {extent!r}, is not three ranges")
    return tuple(reversed(sizes))


def values_of(array: ElementTree.Element, shape: tuple[int, ...], what: str) -> Array:
    if array.get("format") != "ascii":
        raise ValueError(f"{what} has the format {array.get('format')!r}, not 'ascii'")
    values = np.array((array.text or "").split(), dtype=np.float64)
    if values.size != math.prod(shape):
        raise ValueError(f"{what} has {values.size} values, not {math.prod(shape)}")
    return values.reshape(shape)


def axes_of(points: Array) -> list[Array]:
    first, last = points[0, 0, 0], points[-1, -1, -1]
    sizes = points.shape[2::-1]
    axes = [np.linspace(first[d], last[d], sizes[d]) for d in range(3)]
    z, y, x = np.meshgrid(*reversed(axes), indexing="ij")
    is_even = np.allclose(points, np.stack([x, y, z], axis=-1), atol=1e-5 * np.ptp(points))
    if not is_even or any(np.any(np.diff(axis) <= 0) for axis in axes):
        raise ValueError("its points do not rise evenly along x, y and z")
    return axes
