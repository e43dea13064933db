#!/usr/bin/env python3
"""Writes one of the systems that finite-element work brings to a solver, as PETSc binary files.

    finite_elements.py NAME SIZE FOLDER [--seed N]

FOLDER gets system.bin (A, then b) and, where the problem has them:

    system.bin.info       the block size
    near_null_space.bin   one vector after another; null_space.bin likewise
    coordinates.mtx       a row for each node; for edge and face elements, for each vertex
    gradient.mtx          edges × vertices, for edge and face elements
    curl.mtx              faces × edges, for face elements
    fields.txt            the field of each row, counted from 0
    pmat.bin              a matrix to build the preconditioner from
    mass.bin              the mass matrix

README.md describes the systems. They need NumPy, SciPy and scikit-fem.
"""

from functools import partial

from systems.command_line import Catalogue, main
from systems.elements.electromagnetics import curl_curl, grad_div, maxwell_wave
from systems.elements.flows import cavity
from systems.elements.porous import biot, darcy
from systems.elements.scalar import heat, helmholtz, high_order, interior_penalty, kkt
from systems.elements.shells import plate, shell
from systems.elements.solids import bracket, bracket_bare, bracket_rollers, simp, two_blocks

SYSTEMS: Catalogue = {
    "maxwell": partial(curl_curl, permeability=1, metal=1, air=1),
    "magnetostatic": partial(curl_curl, permeability=1000, metal=0, air=0),  # singular
    "eddy": partial(curl_curl, permeability=1000, metal=1e4, air=1e-2),
    "eddy_harmonic": partial(curl_curl, permeability=1000, metal=1e4j, air=1e-2),
    "maxwell_wave": maxwell_wave,
    "grad_div": grad_div,
    "darcy": darcy,
    "biot": biot,
    "taylor_hood_2d": partial(cavity, d=2, reynolds=1000, stabilised=False),
    "taylor_hood_3d": partial(cavity, d=3, reynolds=500, stabilised=False),
    "stabilised_2d": partial(cavity, d=2, reynolds=1000, stabilised=True),
    "stabilised_3d": partial(cavity, d=3, reynolds=500, stabilised=True),
    "dg_p1": partial(interior_penalty, degree=1),
    "dg_p2": partial(interior_penalty, degree=2),
    "poisson_p3": partial(high_order, degree=3),
    "poisson_p4": partial(high_order, degree=4),
    "plate": plate,
    "shell": shell,
    "tied": partial(two_blocks, tied=True),
    "contact": partial(two_blocks, tied=False),
    "bracket": bracket,
    "bracket_bare": bracket_bare,
    "bracket_rollers": bracket_rollers,
    "simp": simp,
    "helmholtz": helmholtz,
    "heat": heat,
    "kkt": kkt,
}

if __name__ == "__main__":
    main(SYSTEMS, __doc__, "cells along the shortest side; for the bracket, along a unit of length")
