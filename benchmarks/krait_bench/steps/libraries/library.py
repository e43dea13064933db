"""What the benchmark asks of a library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes import CDLL, RTLD_GLOBAL, byref, c_void_p
from dataclasses import dataclass
from pathlib import Path

from krait_bench.runner import RunError
from krait_bench.steps.arrays import Array, xp
from krait_bench.steps.sequences.sequence import Sequence, Step

ONE_LEVEL = ("jacobi", "ilu", "dilu")
NEVER = 10**9


@dataclass(frozen=True)
class Setting:
    solver: str  # in the library's words
    interval: int = NEVER  # the steps from one set-up to the next
    most_iterations: int | None = None  # of a peer, in place of the sequence's limit

    def sets_up_at(self, number: int) -> bool:
        return number % self.interval == 0

    def __str__(self) -> str:
        return f"{self.solver}; {'never' if self.interval == NEVER else self.interval}"


@dataclass(frozen=True)
class Outline:
    """What a search needs to know of a system that another process holds."""

    rows: int
    entries: int
    solvers: list[str]


def made(create: Callable[..., object], *arguments: object) -> c_void_p:
    """The handle that a C function returns through its last argument."""
    handle = c_void_p()
    create(*arguments, byref(handle))
    return handle


class Library(ABC):
    """A replay calls begin(), then take() and solve() for each step, and then end()."""

    def __init__(self, path: Path):
        try:
            self.c = CDLL(str(path.absolute()), RTLD_GLOBAL)
        except OSError as error:
            raise RunError(error) from error

    @staticmethod
    @abstractmethod
    def solvers_for(system: Sequence) -> list[str]:
        """Those to try for one solve to a tight tolerance. The first two are likely, and unlike."""

    def outline_of(self, system: Sequence) -> Outline:
        return Outline(system.pattern.size, system.pattern.entries, self.solvers_for(system))

    def begin(self, sequence: Sequence, setting: Setting) -> None:
        self.sequence, self.setting = sequence, setting
        self.x = xp.zeros(sequence.pattern.size, sequence.scalar)

    @property
    def most_iterations(self) -> int:
        """Of a peer. An iteration without multigrid costs about a tenth of a cycle."""
        factor = 10 if self.setting.solver in ONE_LEVEL else 1
        return self.setting.most_iterations or factor * self.sequence.most_cycles

    @abstractmethod
    def take(self, step: Step) -> None:
        """Puts a step's arrays where the library reads them. This is not timed."""

    @abstractmethod
    def solve(self, number: int) -> int:
        """Takes in the new values, solves, and returns the iterations. This is timed."""

    def solution(self) -> Array:
        return self.x

    def has_given_up(self) -> bool:
        """Whether the library knows that more than rounding kept it from the tolerance."""
        return False

    def remark(self) -> str:
        """What the library has to say of its last solve."""
        return ""

    @abstractmethod
    def end(self) -> None: ...
