"""Stokes flow in a lid-driven cavity, in a FEniCSx 0.5 program that knows nothing of Krait."""

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from petsc4py import PETSc

cells = PETSc.Options().getInt("cells", 32)
square = mesh.create_unit_square(MPI.COMM_WORLD, cells, cells)

# Taylor-Hood elements: quadratic velocities and linear pressures.
V = fem.VectorFunctionSpace(square, ("Lagrange", 2))
Q = fem.FunctionSpace(square, ("Lagrange", 1))
u, v = ufl.TrialFunction(V), ufl.TestFunction(V)
p, q = ufl.TrialFunction(Q), ufl.TestFunction(Q)

# The lid's speed falls to zero at the corners, and the other walls are at rest.
walls = fem.Function(V)
walls.interpolate(lambda x: (np.isclose(x[1], 1) * 16 * (x[0] * (1 - x[0])) ** 2, 0 * x[0]))
edges = mesh.locate_entities_boundary(square, 1, lambda x: np.full(x.shape[1], True))
held = [fem.dirichletbc(walls, fem.locate_dofs_topological(V, 1, edges))]

viscous = ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
stokes = fem.form([[viscous, -p * ufl.div(v) * ufl.dx], [-ufl.div(u) * q * ufl.dx, None]])
zero = fem.Constant(square, 0.0)
forces = fem.form([zero * v[0] * ufl.dx, zero * q * ufl.dx])

A = fem.petsc.assemble_matrix_nest(stokes, held)
A.assemble()
b = fem.petsc.assemble_vector_nest(forces)
fem.petsc.apply_lifting_nest(b, stokes, held)
for part in b.getNestSubVecs():
    part.ghostUpdate(PETSc.InsertMode.ADD, PETSc.ScatterMode.REVERSE)
fem.petsc.set_bc_nest(b, [held, []])

# Any constant may be added to the pressure.
constant = b.duplicate()
constant.set(0)
constant.getNestSubVecs()[1].set(1)
constant.normalize()
A.setNullSpace(PETSc.NullSpace().create(vectors=[constant]))

# The pressure's mass matrix stands in for the Schur complement.
mass = fem.petsc.assemble_matrix(fem.form(p * q * ufl.dx))
mass.assemble()
P = PETSc.Mat().createNest([[A.getNestSubMatrix(0, 0), None], [None, mass]])

solver = PETSc.KSP().create(square.comm)
solver.setOperators(A, P)
solver.setType("minres")
solver.setTolerances(rtol=1e-9)
pc = solver.getPC()
pc.setType("fieldsplit")
pc.setFieldSplitType(PETSc.PC.CompositeType.ADDITIVE)
velocity_rows, pressure_rows = P.getNestISs()[0]
pc.setFieldSplitIS(("u", velocity_rows), ("p", pressure_rows))
for split, kind in zip(pc.getFieldSplitSubKSP(), ["gamg", "jacobi"], strict=True):
    split.getPC().setType(kind)
solver.setFromOptions()

velocity, pressure = fem.Function(V), fem.Function(Q)
solver.solve(b, PETSc.Vec().createNest([velocity.vector, pressure.vector]))
velocity.x.scatter_forward()

energy = fem.assemble_scalar(fem.form(ufl.inner(velocity, velocity) / 2 * ufl.dx))
PETSc.Sys.Print(f"The kinetic energy is {square.comm.allreduce(energy):.6f}")
solver.destroy()
