"""The files of -snes_view_solution vtk:FILE, as VTK itself reads them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLStructuredGridReader

NAMES = ["x_velocity", "y_velocity", "Omega", "temperature"]


@pytest.fixture
def cavity(ex19):
    """Writes x.vts, and returns the same solution from a binary file, indexed [j, i, field]."""
    ex19("-snes_view_solution vtk:x.vts")
    ex19("-snes_view_solution binary:x.bin")
    return np.fromfile("x.bin", ">f8", offset=8).reshape(9, 13, 4)


def test_vtk_reads_the_cavity(cavity, capfd):
    reader = vtkXMLStructuredGridReader()
    reader.SetFileName("x.vts")
    reader.Update()
    assert capfd.readouterr().err == ""

    grid = reader.GetOutput()
    assert grid.GetExtent() == (0, 12, 0, 8, 0, 0)
    points = [(i / 12, j / 8, 0) for j in range(9) for i in range(13)]
    assert_allclose(vtk_to_numpy(grid.GetPoints().GetData()), points, atol=1e-15)
    data = grid.GetPointData()
    assert [data.GetArrayName(n) for n in range(data.GetNumberOfArrays())] == NAMES
    for n, name in enumerate(NAMES):
        assert_array_equal(vtk_to_numpy(data.GetArray(name)), cavity[..., n].ravel())


def test_the_cavity_is_drawn(cavity, plot):
    panels = plot("solution", "x.vts").axes
    assert [axes.get_title() for axes in panels] == ["speed", "Omega", "temperature"]
    speed = np.sqrt(cavity[..., 0] ** 2 + cavity[..., 1] ** 2)
    for axes, values in zip(panels, [speed, cavity[..., 2], cavity[..., 3]], strict=True):
        assert_allclose(axes.collections[0].get_array(), values)
