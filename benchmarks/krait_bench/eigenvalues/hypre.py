"""hypre's LOBPCG.

A setting is a preconditioner in the words of steps/libraries/hypre.py. It may start with `pcg N`,
for N iterations of CG with that preconditioner.
"""

from ctypes import POINTER, Structure, byref, c_double, c_int, c_void_p
from pathlib import Path

from krait_bench.eigenvalues.library import EigenLibrary
from krait_bench.eigenvalues.problem import Problem
from krait_bench.steps.arrays import Array, address, wait, xp
from krait_bench.steps.libraries.hypre import Hypre
from krait_bench.steps.libraries.library import Setting

SETTINGS = {
    "bracket": ["pcg 8 l1-jacobi 0 0.5", "pcg 3 chebyshev 0 0.5"],
    "poisson_p2": ["pcg 4 l1-jacobi 0 0.25", "pcg 5 l1-jacobi 1 0.25"],
    "graph": ["l1-jacobi 1 0.5", "jacobi"],
}
FunctionTable = c_void_p * 64  # room for mv_InterfaceInterpreter or HYPRE_MatvecFunctions


class Block(Structure):
    """hypre's mv_TempMultiVector."""

    _fields_ = (
        ("count", c_int),
        ("mask", c_void_p),
        ("vectors", POINTER(c_void_p)),
        ("owns_vectors", c_int),
        ("owns_mask", c_int),
        ("interpreter", POINTER(c_void_p)),
    )


class MultiVector:
    """Copies the rows of an array into vectors that the driver holds until its end()."""

    def __init__(self, hypre: Hypre, interpreter: object, rows: Array):
        self.vectors = [hypre.vector(row) for row in rows]
        hypre.held += self.vectors
        handles = (c_void_p * len(rows))(*(vector.parcsr for vector in self.vectors))
        self.block = Block(count=len(rows), vectors=handles, interpreter=interpreter)
        hypre.c.mv_MultiVectorWrap.restype = c_void_p
        self.handle = c_void_p(hypre.c.mv_MultiVectorWrap(interpreter, byref(self.block), 0))


class HypreLobpcg(EigenLibrary):
    driver = Hypre

    def __init__(self, path: Path):
        self.hypre = self.driver(path)
        self.interpreter, self.products = FunctionTable(), FunctionTable()
        self.hypre.call("ParCSRSetupInterpreter", self.interpreter)
        self.hypre.call("ParCSRSetupMatvec", self.products)

    def settings_for(self, problem: Problem) -> list[str]:
        return SETTINGS[problem.name]

    def begin(self, problem: Problem, setting: str) -> None:
        super().begin(problem, setting)
        hypre, words = self.hypre, setting.split()
        inner = Setting(setting)
        if words[0] == "pcg":
            inner = Setting(" ".join(words[2:]), most_iterations=int(words[1]))
        hypre.begin(problem.system, inner)
        hypre.take(problem.system.at(0))
        self.mass = hypre.matrix(problem.mass.csr) if problem.mass else None
        if self.mass:
            hypre.held.append(self.mass)
        self.x = MultiVector(hypre, self.interpreter, problem.random_vectors())
        known = problem.system.null_space
        self.known = None if known is None else MultiVector(hypre, self.interpreter, known)

    def preconditioner(self) -> tuple[object, object, c_void_p | None]:
        """The arguments of HYPRE_LOBPCGSetPrecond."""
        hypre = self.hypre
        if not hypre.setting.most_iterations:
            apply, set_up, handle = hypre.preconditioner()
            return hypre.function(apply), hypre.function(set_up), handle
        hypre.set_up()
        hypre.call("ParCSRPCGSetTol", hypre.solvers["ParCSRPCG"], c_double(0))
        return hypre.function("ParCSRPCGSolve"), None, hypre.solvers["ParCSRPCG"]

    def solve(self, tolerance: float, most_iterations: int) -> int:
        hypre = self.hypre
        stiffness, b, x = (part.parcsr for part in hypre.system)
        solver = hypre.create(
            "LOBPCG",
            self.interpreter,
            self.products,
            Precond=self.preconditioner(),
            PrecondUsageMode=0,
            Tol=c_double(tolerance),
            RTol=c_double(0),
            MaxIter=most_iterations,
            PrintLevel=0,
        )
        hypre.call("LOBPCGSetup", solver, stiffness, b, x)
        if self.mass:
            hypre.call("LOBPCGSetupB", solver, self.mass.parcsr, x)
        self.values = (c_double * self.problem.pairs)()
        constraints = self.known.handle if self.known else None
        hypre.call("LOBPCGSolve", solver, constraints, self.x.handle, self.values)
        hypre.call("ClearAllErrors")
        return hypre.function("LOBPCGIterations")(solver)

    def pairs(self) -> tuple[list[float], Array]:
        vectors = xp.empty((self.problem.pairs, self.problem.rows))
        wait()
        for vector, x in zip(self.x.vectors, vectors, strict=True):
            self.hypre.call("IJVectorGetValues", vector.ij, len(x), None, address(x))
        wait()
        return list(self.values), vectors

    def end(self) -> None:
        for block in filter(None, (self.x, self.known)):
            self.hypre.c.mv_MultiVectorDestroy(block.handle)
        self.hypre.end()
