"""Runs OPM Flow on a deck, and writes the systems of its Newton steps as a recording."""

import argparse
import re
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import scipy.io

from krait_bench import petsc_binary
from krait_bench.runner import RunError, Runner, output_of
from krait_bench.steps.libraries.krait import AUTO, Krait
from krait_bench.steps.libraries.library import Setting
from krait_bench.steps.process import ONE_CPU_THREAD
from krait_bench.steps.search import Search
from krait_bench.steps.worker import Worker
from krait_bench.table import Cell, Table

CPR = "-pc_type cpr -ksp_pc_side right"
OPTIONS = [CPR, f"{CPR} -ksp_reuse_preconditioner off", AUTO]


def run_flow(program: Path, deck: Path, output: Path | str, *options: str) -> str:
    """With its CPR on one thread, and with the wells in the matrix."""
    fixed = "--linear-solver=cpr --matrix-add-well-contributions=true --threads-per-process=1"
    files = ["--enable-ecl-output=false", f"--output-dir={output}"]
    return output_of([program, deck, *fixed.split(), *files, *options], threads=1)


def convert(reports: Path, folder: Path) -> None:
    """Flow names a Matrix Market file by its report step, its time and its Newton step."""
    paths = sorted(
        reports.glob("*_matrix_istl*.mm"),
        key=lambda path: [int(number) for number in re.findall(r"\d+", path.name)],
    )
    if not paths:
        raise RunError(f"Flow wrote no matrix into {reports}")
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        rhs = scipy.io.mmread(path.with_name(path.name.replace("_matrix_", "_rhs_")))
        with (folder / f"step{number}.bin").open("wb") as file:
            petsc_binary.write(file, scipy.io.mmread(path).tocsr())
            petsc_binary.write(file, rhs.ravel())
    block_size = re.findall(r"blocked (\d+)", paths[0].read_text())[0]
    (folder / "system.bin.info").write_text(f"-matload_block_size {block_size}\n")


def record(program: Path, deck: Path, folder: Path) -> None:
    if any(folder.glob("step*.bin")):
        raise RunError(f"{folder} already holds a recording")
    with tempfile.TemporaryDirectory() as output:
        run_flow(program, deck, output, "--linear-solver-verbosity=11")
        convert(Path(output) / "reports", folder)


def own_cost(program: Path, deck: Path) -> tuple[float, float]:
    """Flow's milliseconds and iterations for a Newton step, from the summary that it prints."""
    with tempfile.TemporaryDirectory() as output:
        summary = run_flow(program, deck, output)
    seconds, iterations, steps = (
        float(re.findall(rf"{label}: +(\S+)", summary)[-1])
        for label in (r"Linear solve time \(seconds\)", "Linear Iterations", "Newton Iterations")
    )
    return 1e3 * seconds / steps, iterations / steps


def beside_flow(runner: Runner) -> Table:
    if not runner.deck:
        raise RunError("it needs --deck")
    rows: list[list[Cell]] = []
    with tempfile.TemporaryDirectory() as scratch:
        cache = runner.systems or Path(scratch)
        folder = cache / runner.deck.stem
        if not (folder / "system.bin.info").exists():
            record(runner.flow, runner.deck, folder)
        costs = [own_cost(runner.flow, runner.deck) for _ in range(runner.rounds)]
        own, iterations = statistics.median_low(costs)
        rows.append(["Flow's CPR", iterations, own, None])
        with closing(Worker(Krait, runner.library, cache, ONE_CPU_THREAD)) as worker:
            search = Search(worker, str(folder), len(list(folder.glob("step*.bin"))) - 1)
            for options in OPTIONS:
                replay = search.after_first_use(Setting(options))
                if replay.failure:
                    rows.append([f"`{options}`", None, "fails", None])
                    continue
                time = 1e3 * statistics.mean(step.seconds for step in replay.records)
                iterations = statistics.mean(float(step.iterations) for step in replay.records)
                rows.append([f"`{options}`", iterations, time, own / time])
    device = runner.once("examples/ex19 -device cpu", threads=1).profile["device"]
    method = f"{device}; the mean over the {search.steps + 1} Newton steps of {runner.deck.name}."
    return Table(["Solver", "Iterations", "ms a step", "Speed-up"], rows, method)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m krait_bench.steps.flow", description=__doc__)
    parser.add_argument("deck", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--flow", type=Path, default="flow", help="the program")
    arguments = parser.parse_args()
    try:
        record(arguments.flow, arguments.deck, arguments.folder)
    except RunError as error:
        sys.exit(f"krait_bench.steps.flow: {error}")


if __name__ == "__main__":
    main()
