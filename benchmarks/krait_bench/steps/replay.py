"""Times a library on each step of a sequence."""

import itertools
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from krait_bench.steps.arrays import wait
from krait_bench.steps.libraries.library import Library, Setting
from krait_bench.steps.sequences.sequence import Sequence

RESIDUAL_MARGIN = 1.1  # A method tests its recurrence's residual, which rounding moves a little.


@dataclass(frozen=True)
class Record:
    seconds: float
    iterations: int
    residual: float  # recomputed, over ‖b‖
    is_solved: bool
    has_given_up: bool = False  # by the library's own account


@dataclass
class Replay:
    setting: Setting
    records: list[Record] = field(default_factory=list)  # from step 0
    failure: str = ""  # why the replay ended early

    @property
    def elapsed(self) -> list[float]:
        """The seconds up to the end of each step. Step 0, the first set-up, does not count."""
        return list(itertools.accumulate((r.seconds for r in self.records[1:]), initial=0.0))

    @property
    def seconds(self) -> float:
        return self.elapsed[-1]

    @property
    def milliseconds_a_step(self) -> float:
        return 1e3 * self.seconds / (len(self.records) - 1)

    @property
    def iterations_a_step(self) -> float:
        return sum(record.iterations for record in self.records[1:]) / (len(self.records) - 1)


def timed(work: Callable[..., int], *arguments: object) -> tuple[float, int]:
    wait()
    start = time.perf_counter()
    result = work(*arguments)
    wait()
    return time.perf_counter() - start, result


def records(
    library: Library, sequence: Sequence, setting: Setting
) -> Generator[Record, None, None]:
    library.begin(sequence, setting)
    try:
        for number in range(sequence.steps + 1):
            step = sequence.at(number)
            library.take(step)
            seconds, iterations = timed(library.solve, number)
            residual = sequence.pattern.relative_residual(step, library.solution())
            is_solved = residual <= RESIDUAL_MARGIN * sequence.rtol
            yield Record(seconds, iterations, residual, is_solved, library.has_given_up())
    finally:
        library.end()
