from pathlib import Path

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from numpy.testing import assert_allclose


def write_grid(sizes, fields):
    """Writes grid.vts, with each field a function of x, y and z."""
    xs, ys, zs = (np.linspace(0, 1, size) for size in sizes)
    points = [(x, y, z) for z in zs for y in ys for x in xs]
    extent = " ".join(f"0 {size - 1}" for size in sizes)

    def array(attribute, values):
        text = "\n".join(str(float(value)) for value in values)
        return f'<DataArray type="Float64" {attribute} format="ascii">\n{text}\n</DataArray>'

    data = [array(f'Name="{name}"', [f(*point) for point in points]) for name, f in fields.items()]
    Path("grid.vts").write_text(
        f"""<VTKFile type="StructuredGrid"><StructuredGrid WholeExtent="{extent}">
        <Piece Extent="{extent}">
        <Points>{array('NumberOfComponents="3"', np.ravel(points))}</Points>
        <PointData>{"".join(data)}</PointData>
        </Piece></StructuredGrid></VTKFile>"""
    )


def streamlines(axes):
    drawn = [lines for lines in axes.collections if isinstance(lines, LineCollection)]
    return [line for lines in drawn for line in lines.get_segments()]


def test_colours_lie_at_their_points(plot):
    write_grid((5, 3, 1), {"f": lambda x, y, z: x + 10 * y})
    (axes,) = plot("solution", "grid.vts").axes
    (mesh,) = axes.collections
    assert_allclose(mesh.get_array(), mesh.get_coordinates() @ [1, 10])
    assert mesh.get_clim() == (0, 11)


@pytest.mark.parametrize(
    ("u", "v", "options"), [("x_velocity", "y_velocity", []), ("a", "b", ["--velocity", "a", "b"])]
)
def test_streamlines_of_a_rotation_are_circles(plot, u, v, options):
    write_grid((21, 15, 1), {v: lambda x, y, z: x - 0.4, u: lambda x, y, z: 0.6 - y})
    (axes,) = plot("solution", "grid.vts", *options).axes
    assert axes.get_title() == "speed"
    assert len(streamlines(axes)) > 10
    for line in streamlines(axes):
        assert np.ptp(np.linalg.norm(line - [0.4, 0.6], axis=1)) < 0.01


def test_chosen_fields_have_streamlines(plot):
    write_grid((4, 4, 1), dict.fromkeys(["x_velocity", "y_velocity", "p"], lambda x, y, z: 1 + x))
    panels = plot("solution", "grid.vts", "--field", "p", "--field", "x_velocity").axes
    assert [axes.get_title() for axes in panels] == ["p", "x_velocity"]
    assert all(streamlines(axes) for axes in panels)


def test_a_singular_corner_does_not_take_the_colours(plot):
    write_grid((10, 20, 1), {"f": lambda x, y, z: 1e6 if x == y == 1 else x})
    (mesh,) = plot("solution", "grid.vts").axes[0].collections
    assert mesh.get_clim() == (0, 1)
    assert mesh.colorbar.extend == "max"


def test_one_dimension_is_a_line(plot):
    write_grid((5, 1, 1), {"f": lambda x, y, z: 16 * x * x})
    (line,) = plot("solution", "grid.vts").axes[0].lines
    assert_allclose(line.get_xydata(), [(0, 0), (0.25, 1), (0.5, 4), (0.75, 9), (1, 16)])


def test_three_dimensions_give_the_middle_slice(plot):
    write_grid((3, 2, 5), {"f": lambda x, y, z: x + 100 * z})
    figure = plot("solution", "grid.vts")
    assert figure.get_suptitle() == "z = 0.5"
    assert_allclose(figure.axes[0].collections[0].get_array(), [[50, 50.5, 51]] * 2)


@pytest.mark.parametrize(
    ("value", "title"),
    [(0, "speed"), (np.nan, "speed (16 not finite)"), (np.inf, "speed (16 not finite)")],
)
def test_a_still_or_diverged_flow_is_drawn(plot, value, title):
    write_grid((4, 4, 1), dict.fromkeys(["x_velocity", "y_velocity"], lambda x, y, z: value))
    assert plot("solution", "grid.vts").axes[0].get_title() == title


def test_a_name_is_not_mathematics(plot):
    write_grid((2, 2, 1), {r"$\nonsense{$": lambda x, y, z: x})
    assert plot("solution", "grid.vts").axes[0].get_title() == r"$\nonsense{$"


@pytest.mark.parametrize("options", [["--field", "q"], ["--velocity", "f", "q"]])
def test_an_unknown_field_is_refused(refusal, options):
    write_grid((2, 2, 1), dict.fromkeys("fg", lambda x, y, z: x))
    assert "no field 'q'; the fields are f, g" in refusal("solution", "grid.vts", *options)


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("</VTKFile>", "", "not a VTK XML file"),
        ("StructuredGrid", "ImageData", "not a VTK structured grid"),
        ("Points>", "Cells>", "0 pieces"),
        ("PointData>", "CellData>", "no fields"),
        ("0 2 0 1 0 0", "0 2", "WholeExtent"),
        ("0 2 0 1 0 0", "0 3 0 1 0 0", "field 'f' has 6 values, not 8"),
        ("ascii", "binary", "format 'binary'"),
        ("7.0", "seven", "'seven'"),
        ("0.5", "0.4", "do not rise evenly"),
    ],
)
def test_a_damaged_file_is_refused(refusal, good, bad, cause):
    write_grid((3, 2, 1), {"f": lambda x, y, z: 7})
    Path("grid.vts").write_text(Path("grid.vts").read_text().replace(good, bad))
    line = refusal("solution", "grid.vts")
    assert "grid.vts" in line
    assert cause in line
