"""The tables of time steps."""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

import corpus
from krait_bench.runner import RunError, Runner
from krait_bench.steps.arrays import HAS_GPU, device_name, moved, xp
from krait_bench.steps.libraries import amgx, hypre
from krait_bench.steps.libraries.krait import AUTO, Krait, KraitFromHost, KraitWithCopy
from krait_bench.steps.libraries.library import NEVER, Library, Setting
from krait_bench.steps.replay import Replay, timed
from krait_bench.steps.search import Search
from krait_bench.steps.sequences.catalogue import label_of, load, prepare
from krait_bench.steps.sequences.recorded import Recorded
from krait_bench.steps.sequences.sequence import Pattern, Sequence
from krait_bench.steps.worker import TOO_SLOW, Worker
from krait_bench.table import Cell, Table, as_text

DEPTH = "-ksp_update_depth "
PEER_SECONDS = 10  # for one replay
FROM_HOST = ["drift-37", "drift-121", "heat-46"]


@contextmanager
def prepared(runner: Runner, names: list[str]) -> Iterator[Path]:
    """The folder that holds these sequences."""
    with tempfile.TemporaryDirectory() as scratch:
        cache = runner.systems or Path(scratch)
        prepare(names, cache, runner.library)
        yield cache


def intervals(candidates: list[int], steps: int) -> list[int]:
    """An interval that is longer than the sequence would be the same as never."""
    return [interval for interval in candidates if interval < steps or interval == NEVER]


def fixed_policies(sequence: Sequence) -> list[Setting]:
    """The likely winners come first, so that the others can be dropped early."""
    fixed = f"{AUTO} -ksp_max_it {sequence.most_cycles} {DEPTH}"
    kept = [
        Setting(fixed + depth, interval)
        for interval in intervals([10, NEVER, 5, 20, 3, 50], sequence.steps)
        for depth in ("smoothers", "keep", "coarse_values")
    ]
    return [*kept, Setting(fixed + "afresh", 1)]


def time_of(replay: Replay | None) -> Cell:
    return replay.milliseconds_a_step if replay and not replay.failure else "fails"


def ratio(first: Cell, second: Cell) -> Cell:
    return first / second if isinstance(first, float) and isinstance(second, float) else None


def setting_of(replay: Replay | None) -> str:
    return str(replay.setting).split(DEPTH)[-1] if replay and not replay.failure else ""


def peer_cells(worker: Worker, solvers: list[str], name: str, steps: int) -> tuple[Cell, str]:
    search = Search(worker, name, steps, PEER_SECONDS)
    best = search.best_pair(solvers, intervals([5, NEVER, 1, 20], steps))
    if not best and TOO_SLOW in search.failures:
        return f"over {as_text(1e3 * PEER_SECONDS / steps)}", ""
    return time_of(best), setting_of(best)


def beside_peers(runner: Runner) -> Table:
    names = runner.sequences
    peers: list[tuple[type[Library], Path | None, list[str]]] = [
        (amgx.Amgx, runner.peer_library("amgx", "libamgxsh.so"), amgx.SOLVERS),
        (hypre.Hypre, runner.peer_library("hypre", "libHYPRE.so"), hypre.SOLVERS),
    ]
    rows: list[list[Cell]] = []
    with prepared(runner, names) as cache, ExitStack() as stack:
        ours = stack.enter_context(closing(Worker(Krait, runner.library, cache)))
        theirs = [
            (path and stack.enter_context(closing(Worker(kind, path, cache))), solvers)
            for kind, path, solvers in peers
        ]
        for name in names:
            sequence = load(name, cache)
            search = Search(ours, name, sequence.steps)
            auto = time_of(search.after_first_use(Setting(AUTO)))
            plain = time_of(search.measured(Setting(f"{AUTO} -ksp_guess_type none")))
            fixed = search.best_of(fixed_policies(sequence))
            others = [
                peer_cells(worker, solvers, name, sequence.steps) if worker else (None, "")
                for worker, solvers in theirs
            ]
            times = [time for time, _ in others]
            best = min((time for time in times if isinstance(time, float)), default=None)
            settings = [setting_of(fixed), *(setting for _, setting in others)]
            rows.append(
                [
                    *(label_of(name), sequence.pattern.size, auto, plain),
                    *(time_of(fixed), ratio(auto, time_of(fixed)), *times, ratio(best, auto)),
                    " / ".join(f"`{setting}`" if setting else "none" for setting in settings),
                ]
            )
            print(*map(as_text, rows[-1]), sep=" | ", file=sys.stderr)
    columns = ["Sequence", "Rows", "Krait, ms", "No guess, ms", "Fixed, ms", "Krait / fixed"]
    columns += ["AMGX, ms", "hypre, ms", "Speed-up", "Best settings: fixed / AMGX / hypre"]
    return Table(columns, rows, f"{device_name()}; the mean time of a step.")


def tiny_solve(runner: Runner, solves: int = 1000) -> Table:
    system = corpus.anisotropy(4, np.random.default_rng(0))
    matrix = system.matrix.sorted_indices()
    pattern = Pattern.of(matrix.indptr, matrix.indices)
    sequence: Sequence = Recorded(
        pattern=pattern, steps=0, rtol=1e-8, values=matrix.data[None], b=system.rhs[None]
    )
    sequence = moved(sequence, xp.asarray)
    rows: list[list[Cell]] = []
    for kind, matrix_call in ((KraitWithCopy, "from_csr"), (Krait, "wrap")):
        with closing(kind(runner.library)) as krait:
            krait.begin(sequence, Setting(AUTO))
            iterations = krait.solve(0)
            seconds = statistics.median(timeit.repeat(krait.solve_again, repeat=solves, number=1))
            residual = sequence.pattern.relative_residual(sequence.at(0), krait.solution())
            time = 1e6 * seconds if residual < 1e-8 else "fails"
            rows.append([f"`krait_matrix_{matrix_call}`", iterations, time])
            krait.end()
    method = f"{device_name()}; the median of {solves} solves."
    return Table(["The matrix is from", "Iterations", "µs a solve"], rows, method)


def pinned_copy_rate() -> float:
    """In bytes a second, to the device: the best of five copies of 256 MB."""
    size = 1 << 28
    source, target = xp.cuda.alloc_pinned_memory(size), xp.empty(size, "uint8")
    runtime = xp.cuda.runtime
    copy = (target.data.ptr, source.ptr, size, runtime.memcpyHostToDevice)
    return size / min(timed(runtime.memcpy, *copy)[0] for _ in range(5))


def from_host(runner: Runner) -> Table:
    if not HAS_GPU:
        raise RunError("it needs a GPU, and CuPy")
    rate = pinned_copy_rate()
    rows: list[list[Cell]] = []
    with (
        prepared(runner, FROM_HOST) as cache,
        closing(Worker(Krait, runner.library, cache)) as on_device,
        closing(Worker(KraitFromHost, runner.library, cache)) as on_host,
    ):
        for name in FROM_HOST:
            sequence = load(name, cache)
            device, host = (
                time_of(
                    Search(worker, name, min(sequence.steps, 20)).after_first_use(Setting(AUTO))
                )
                for worker in (on_device, on_host)
            )
            vectors = 3 if sequence.has_guesses else 2
            size = 8 * (sequence.pattern.entries + vectors * sequence.pattern.size)
            copy = 1e3 * size / rate
            extra = host - device if isinstance(host, float) and isinstance(device, float) else None
            rows.append([label_of(name), 1e-6 * size, device, host, copy, ratio(extra, copy)])
    columns = ["Sequence", "MB a step", "From the device, ms", "From the host, ms"]
    columns += ["Pinned copy, ms", "Extra time / pinned copy"]
    return Table(
        columns, rows, f"{device_name()}; a pinned copy moves {as_text(1e-9 * rate)} GB/s."
    )
