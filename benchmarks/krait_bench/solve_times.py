"""Set-up and solve by -pc_type auto, beside hypre and AMGX with their best settings."""

import math
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from krait_bench.applications import APPLICATIONS, AUTO, TOLERANCE, folder_of
from krait_bench.runner import RunError, Runner
from krait_bench.steps.arrays import HAS_GPU, device_name
from krait_bench.steps.libraries.amgx import Amgx
from krait_bench.steps.libraries.hypre import Hypre
from krait_bench.steps.libraries.krait import Krait
from krait_bench.steps.libraries.library import Library, Outline, Setting
from krait_bench.steps.replay import RESIDUAL_MARGIN
from krait_bench.steps.search import LONG_REPLAY
from krait_bench.steps.sequences.single import load_system
from krait_bench.steps.worker import Worker
from krait_bench.table import Cell, Table, as_text
from krait_bench.whole import Attempt, accuracy_beside, fastest

Case = tuple[str, int]  # a system's name and size

FINITE_ELEMENTS: dict[Case, float | None] = {  # the target, in seconds on an H100
    ("maxwell", 52): 0.10,
    ("eddy", 52): 0.21,
    ("grad_div", 44): 0.14,
    ("stabilised_3d", 44): 0.27,
    ("simp", 55): 0.28,
    ("bracket", 18): 0.245,
    ("dg_p1", 35): 0.055,
    ("poisson_p3", 34): 0.06,
    ("bracket_rollers", 18): 0.30,
    ("bracket_bare", 18): 0.50,
    ("shell", 408): 0.30,
    ("darcy", 38): 0.07,
    ("contact", 48): 1.0,
    ("biot", 29): 1.5,
    ("taylor_hood_3d", 30): 1.5,
    ("kkt", 70): 1.5,
    ("helmholtz", 44): 0.40,
}
CORPUS: dict[Case, float | None] = {(name, a.large_size): None for name, a in APPLICATIONS.items()}

KRAIT_PATIENCE, PEER_PATIENCE = (30, 6) if HAS_GPU else (600, 600)  # seconds for one solve
HIDES_FIRST_USE = 5  # seconds of a solve, beside which first use is too small to call for a repeat
SEARCH_SECONDS = 4  # after which a peer starts no other setting
MOST_ITERATIONS = 1000
MOST_WORK = 3 * 10**10  # iterations times entries: about a second of multigrid on an H100
FAR_BEHIND = 3  # times the leader's iterations, which even the lightest cycle does not make up for
PROMISING = 1e-4  # a residual that is half of the way to the tolerance


def differences(first: str, second: str) -> int:
    return len(set(enumerate(first.split())) - set(enumerate(second.split())))


@dataclass
class Contestant:
    """A library that has loaded a system."""

    worker: Worker
    name: str
    outline: Outline

    def attempt(self, solver: str, limit: int | None, patience: float) -> Attempt:
        setting = Setting(solver, most_iterations=limit)
        replay = self.worker.replay(self.name, setting, [math.inf], patience)
        if not replay.records:
            print(f"  {solver}: {replay.failure}", file=sys.stderr)
            return Attempt(math.inf, 0, math.inf, solver)
        [record] = replay.records
        outcome = f"{record.seconds:.4f} s, {record.iterations} iterations, {record.residual:.1e}"
        print(f"  {solver}: {outcome}", file=sys.stderr)
        residual = math.inf if record.has_given_up else record.residual
        return Attempt(record.seconds, record.iterations, residual, solver)

    def by_auto(self) -> Attempt | None:
        """A first pass pays for first use. Then a short solve is the faster of two."""
        tried = [self.attempt(AUTO, None, KRAIT_PATIENCE)]
        for longest in (HIDES_FIRST_USE, LONG_REPLAY):
            if tried[-1].seconds < longest:
                tried.append(self.attempt(AUTO, None, KRAIT_PATIENCE))
        return fastest(tried) if all(math.isfinite(a.residual) for a in tried) else None

    def by_best_setting(self, accuracy: float) -> Attempt | None:
        """Settings that differ least from the leader go first. A short winner runs again."""
        deadline = time.monotonic() + SEARCH_SECONDS
        limit = min(MOST_ITERATIONS, MOST_WORK // self.outline.entries)
        untried, tried, leader = list(self.outline.solvers), list[Attempt](), None
        first_use = self.attempt(untried[0], 2, PEER_PATIENCE)
        if first_use.seconds == math.inf:
            untried, tried = untried[1:], [first_use]
        while untried and time.monotonic() < deadline:
            if len(tried) >= 2 and not fastest(tried, PROMISING):
                break
            tried.append(self.attempt(untried.pop(0), limit, PEER_PATIENCE))
            if leader := fastest(tried, accuracy):
                limit = min(limit, FAR_BEHIND * leader.iterations)
                untried.sort(key=partial(differences, leader.label))
        if leader and leader.seconds < LONG_REPLAY:
            tried.append(self.attempt(leader.label, limit, PEER_PATIENCE))
        return fastest(tried, accuracy)


def loaded(worker: Worker | None, name: str) -> Contestant | None:
    """Nothing for a library that is not installed, can't load the system, or has no solver."""
    try:
        outline = worker and worker.load(name)
    except RunError as error:
        print(f"  {name} was not loaded: {error}", file=sys.stderr)
        return None
    return Contestant(worker, name, outline) if worker and outline and outline.solvers else None


def cell_of(contestant: Contestant | None, attempt: Attempt | None) -> Cell:
    if not attempt:
        return "fails" if contestant else None
    is_short = attempt.residual > RESIDUAL_MARGIN * TOLERANCE
    remark = f", to {attempt.residual:.1e}" if is_short else ""
    return f"{as_text(attempt.seconds)} ({attempt.iterations}{remark})"


def measure(workers: list[Worker | None], name: str) -> list[Cell]:
    """The workers load the system all at once, and are then timed in turn. Krait's is first."""
    print(name, file=sys.stderr)
    with ThreadPoolExecutor() as pool:
        krait, *peers = contestants = list(pool.map(partial(loaded, name=name), workers))
    ours = krait.by_auto() if krait else None
    theirs = [peer.by_best_setting(accuracy_beside(ours)) if peer else None for peer in peers]
    best = fastest([attempt for attempt in theirs if attempt])
    return [
        krait.outline.rows if krait else None,
        *map(cell_of, contestants, [ours, *theirs]),
        best.seconds / ours.seconds if best and ours else None,
        " / ".join(f"`{attempt.label}`" if attempt else "none" for attempt in theirs),
    ]


def generated(cases: list[Case], parent: Path, generator: str, seed: int) -> list[Path]:
    """The systems' folders. The missing ones are written by a process on each core."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(folder_of, name, size, parent, generator, seed) for name, size in cases]
    return [job.result() for job in jobs]


def table_of(runner: Runner, generator: str, targets: dict[Case, float | None]) -> Table:
    cases = runner.chosen(targets)
    libraries: list[tuple[type[Library], Path | None]] = [
        (Krait, runner.library),
        (Hypre, runner.peer_library("hypre", "libHYPRE.so")),
        (Amgx, runner.peer_library("amgx", "libamgxsh.so")),
    ]
    columns = ["System", "Rows", "Krait, s", "hypre, s", "AMGX, s", "Speed-up"]
    columns += ["Best settings: hypre / AMGX", *(["Target, s"] if any(targets.values()) else [])]
    method = f"{device_name()}; seed {runner.seed}. The iterations are in parentheses."
    table = Table(columns, [], method)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        parent = runner.systems or Path(scratch)
        folders = generated(cases, parent, generator, runner.seed)
        workers = [
            stack.enter_context(closing(Worker(kind, path, parent, loader=load_system)))
            if path
            else None
            for kind, path in libraries
        ]
        for (name, size), folder in zip(cases, folders, strict=True):
            cells = [f"`{name}` {size}", *measure(workers, folder.name), targets[name, size]]
            table.rows.append(cells[: len(columns)])
            print(*map(as_text, table.rows[-1]), sep=" | ", file=sys.stderr)
            runner.save(table)
    return table


def finite_elements(runner: Runner) -> Table:
    return table_of(runner, "finite_elements.py", FINITE_ELEMENTS)


def corpus(runner: Runner) -> Table:
    return table_of(runner, "corpus.py", CORPUS)
