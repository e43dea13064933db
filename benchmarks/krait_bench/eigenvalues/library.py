"""What the benchmark asks of an eigensolver."""

from abc import ABC, abstractmethod

from krait_bench.eigenvalues.problem import TOLERANCE, Problem
from krait_bench.steps.arrays import Array

MOST_ITERATIONS = 10**5  # so that only the time limit stops a peer


class EigenLibrary(ABC):
    """A trial calls begin(), solve(), pairs() and end(). Only solve() is timed."""

    first_use_seconds = 10  # the limit of a pass that pays for first use on a GPU

    @abstractmethod
    def settings_for(self, problem: Problem) -> list[str]:
        """In the library's words, with the likely winner first."""

    def begin(self, problem: Problem, setting: str) -> None:
        """Puts the matrices into the library's own form."""
        self.problem, self.setting = problem, setting

    def loosest_tolerance(self) -> float:
        """For the present setting, in the library's own measure. With M, shift-invert ends with a
        further solve, which damps the residual."""
        if "sinvert" in self.setting:
            return 1e-4 if self.problem.mass else 10 * TOLERANCE
        return self.problem.allowed_residual

    @abstractmethod
    def solve(self, tolerance: float, most_iterations: int) -> int | None:
        """Sets up and solves. Returns the iterations, if the library tells them."""

    @abstractmethod
    def pairs(self) -> tuple[list[float], Array]:
        """The eigenvalues, and an eigenvector in each row."""

    @abstractmethod
    def end(self) -> None: ...
