"""The tables eigenvalues and eigenvalues-cpu."""

import math
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from ctypes.util import find_library
from functools import partial
from pathlib import Path

from krait_bench.applications import folder_of
from krait_bench.eigenvalues.hypre import HypreLobpcg
from krait_bench.eigenvalues.krait import KraitEigen, KraitOnCudss, has_cudss
from krait_bench.eigenvalues.library import EigenLibrary
from krait_bench.eigenvalues.problem import PAIRS, TOLERANCE
from krait_bench.eigenvalues.scipy import Scipy
from krait_bench.eigenvalues.search import Contestant, fastest, limit_after
from krait_bench.eigenvalues.slepc import Slepc
from krait_bench.eigenvalues.worker import Trial, Worker
from krait_bench.runner import RunError, Runner
from krait_bench.solve_times import Case
from krait_bench.steps.arrays import HAS_GPU, device_name
from krait_bench.steps.process import ONE_CPU_THREAD
from krait_bench.table import Cell, Table, as_text

LARGE = [("bracket", 18), ("poisson_p2", 63), ("graph", 1000000)]
MIDDLE = [("bracket", 8), ("poisson_p2", 24), ("graph", 100000)]
MOST_DIGITS = 15

Libraries = dict[str, tuple[type[EigenLibrary], Path | None]]  # by name; no path if not installed


def loaded(worker: Worker | None, name: str) -> tuple[Contestant | None, int | None]:
    """With the problem's rows. Nothing for a library that is not installed or can't load it."""
    try:
        if worker:
            outline = worker.load(name)
            return Contestant(worker, name, outline.solvers), outline.rows
    except RunError as error:
        print(f"  {name} was not loaded: {error}", file=sys.stderr)
    return None, None


def digits_in_common(ours: Trial, trials: list[Trial]) -> int:
    """With the lowest values that any peer has found, so that a mode which Krait missed shows."""
    lowest = map(min, zip(*(t.values for t in trials if t.error <= TOLERANCE), strict=True))
    difference = max(abs(a / b - 1) for a, b in zip(ours.values, lowest, strict=True))
    return max(0, math.floor(-math.log10(max(difference, 10**-MOST_DIGITS))))


def cell_of(contestant: Contestant | None, trial: Trial | None) -> Cell:
    if not trial:
        return "fails" if contestant else None
    if trial.is_cut_short:
        return f"over {as_text(float(trial.seconds))}"
    return as_text(trial.seconds) + (f" ({trial.iterations})" if trial.iterations else "")


def measure(workers: list[Worker | None], name: str) -> list[Cell]:
    """The workers load the problem all at once, and are then timed in turn. Krait's is first."""
    print(name, file=sys.stderr)
    with ThreadPoolExecutor() as pool:
        contestants, rows = zip(*pool.map(partial(loaded, name=name), workers), strict=True)
    krait, *peers = contestants
    ours: Trial | None = krait and krait.by_default()
    reference = ours.values if ours else []
    theirs: list[Trial | None] = []
    for peer in peers:
        theirs.append(peer and peer.by_best_setting(reference, limit_after(theirs)))

    finished = fastest(trial for trial in theirs if trial and not trial.is_cut_short)
    speed_up: Cell = None
    digits = None
    if ours and reference and (best := fastest(theirs)):
        speed_up = "over " * best.is_cut_short + as_text(best.seconds / ours.seconds)
        if finished:
            digits = digits_in_common(ours, [t for peer in peers if peer for t in peer.trials])
    setting = f"`{finished.setting}`, to {finished.tolerance:.0e}" if finished else None
    return [rows[0], *map(cell_of, contestants, [ours, *theirs]), speed_up, digits, setting]


def generator_of(case: Case) -> str:
    return "finite_elements.py" if case[0] == "bracket" else "corpus.py"


def table_of(
    runner: Runner, cases: list[Case], peers: Libraries, environment: dict[str, str], method: str
) -> Table:
    cases = runner.chosen(cases)
    libraries: Libraries = {"Krait": (KraitEigen, runner.library)} | peers
    columns = ["System", "Pairs", "Rows", *(f"{name}, s" for name in libraries)]
    columns += ["Speed-up", "Digits", "The best peer's setting"]
    table = Table(columns, [], f"{method}; seed {runner.seed}. The iterations are in parentheses.")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        parent = runner.systems or Path(scratch)
        with ThreadPoolExecutor() as pool:
            jobs = [
                pool.submit(folder_of, *case, parent, generator_of(case), runner.seed)
                for case in cases
            ]
        workers = [
            stack.enter_context(closing(Worker(kind, path, parent, environment))) if path else None
            for kind, path in libraries.values()
        ]
        for (name, size), job in zip(cases, jobs, strict=True):
            cells = measure(workers, job.result().name)
            table.rows.append([f"`{name}` {size}", PAIRS[name], *cells])
            print(*map(as_text, table.rows[-1]), sep=" | ", file=sys.stderr)
            runner.save(table)
    return table


def on_gpu(runner: Runner) -> Table:
    if not HAS_GPU:
        raise RunError("it needs a GPU, and CuPy")
    peers: Libraries = {
        "hypre": (HypreLobpcg, runner.peer_library("hypre", "libHYPRE.so")),
        "CuPy": (Scipy, Path()),
    }
    if has_cudss():
        peers["cuDSS"] = (KraitOnCudss, runner.library)
    return table_of(runner, LARGE, peers, {}, device_name())


def on_cpu(runner: Runner) -> Table:
    slepc = find_library("slepc_real")
    peers: Libraries = {"SLEPc": (Slepc, Path(slepc) if slepc else None), "SciPy": (Scipy, Path())}
    device = runner.once("examples/ex19 -device cpu", threads=1).profile["device"]
    return table_of(runner, MIDDLE, peers, ONE_CPU_THREAD, f"{device}; CPU time")
