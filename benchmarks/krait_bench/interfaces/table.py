"""Runs each driver on each problem, checks every x, and makes the table."""

import importlib.util
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from krait_bench import petsc_binary
from krait_bench.interfaces import problems
from krait_bench.interfaces.problems import TOLERANCE, Array, Problem
from krait_bench.runner import ROOT, Runner, environment_for
from krait_bench.table import Cell, Table

SMALL, LARGE_ON_CPU, LARGE_ON_GPU = 4000, 50_000, 1_000_000
TOOL = "`krait-solve`"
INTERFACES = ["C++", "C", "Fortran", "Python", "Plug-in", TOOL]
DRIVERS = {"C++": "cpp", "C": "c", "Fortran": "fortran", "Plug-in": "petsc", "PETSc": "petsc"}
MODULES = {"Python": "krait", "SciPy": "scipy", "CuPy": "cupy"}
PETSC_OPTIONS = {
    "cg+gamg": "-ksp_type cg -pc_type gamg",
    "cg+hypre": "-ksp_type cg -pc_type hypre",
    "gmres+ilu": "-ksp_pc_side right",
    "gmres+hypre": "-ksp_pc_side right -pc_type hypre",
    "lu": "-ksp_pc_side right -pc_type lu",
    "mumps": "-ksp_pc_side right -pc_type lu "
    "-pc_factor_mat_solver_type mumps -mat_mumps_icntl_14 200",
    "cholesky": "-ksp_type cg -pc_type cholesky -pc_factor_mat_solver_type cholmod",
    "lsqr": "-ksp_type lsqr -pc_type none",
}


@dataclass
class Feature:
    name: str
    make: Callable[[int, problems.Random], Problem]
    rivals: dict[str, str]
    """The methods to try of each."""
    options: str = "-pc_type auto"
    most_rows: int = LARGE_ON_GPU


FEATURES = [
    Feature(
        "Definite", problems.pressure, {"SciPy": "cg", "CuPy": "cg", "PETSc": "cg+gamg cg+hypre"}
    ),
    Feature(
        "Unsymmetric",
        problems.transport,
        {"SciPy": "splu gmres", "CuPy": "gmres", "PETSc": "gmres+ilu gmres+hypre lu"},
    ),
    Feature("Saddle point", problems.flow, {"SciPy": "splu", "PETSc": "mumps"}),
    Feature(
        "16 right-hand sides",
        partial(problems.resistors, sides=16),
        {"SciPy": "splu", "CuPy": "cg", "PETSc": "cg+hypre lu"},
    ),
    Feature(
        "Direct",
        problems.resistors,
        {"SciPy": "splu", "PETSc": "lu cholesky"},
        "-ksp_type preonly -pc_type lu",
        250_000,
    ),
    Feature(
        "Least squares", problems.levelling, {"SciPy": "lsqr splu", "CuPy": "lsmr", "PETSc": "lsqr"}
    ),
]


@dataclass
class Case:
    """A feature at one size, with its files and the times so far."""

    feature: Feature
    problem: Problem
    folder: Path
    seconds: dict[str, dict[str, Array]] = field(default_factory=dict)
    """By column and method, the least for each record. NaN stands for no right answer."""

    def add(self, column: str, method: str, seconds: Sequence[float]) -> None:
        unknown = np.full(1 + len(self.problem.matrices), np.nan)
        least = self.seconds.setdefault(column, {}).setdefault(method, unknown)[: len(seconds)]
        np.fmin(least, seconds, out=least)

    def rows(self, columns: Sequence[str]) -> Iterator[list[Cell]]:
        size = self.problem.b.shape[1]
        names = [self.feature.name] + (["New values"] if self.problem.matrices[1:] else [])
        for k, name in enumerate(names):
            yield [name, size, *(cell for column in columns for cell in self.cells(column, 2 * k))]

    def cells(self, column: str, first: int) -> list[Cell]:
        """The milliseconds of two calls, and before those a rival's fastest method."""
        tried = {} if first and column == TOOL else self.seconds.get(column, {}).copy()
        pairs = {method: 1e3 * seconds[first : first + 2] for method, seconds in tried.items()}
        solved = [method for method, pair in pairs.items() if not np.isnan(pair).any()]
        cells: list[Cell] = [None, "failed" if tried else None, None]
        if solved:
            method = min(solved, key=lambda method: pairs[method][1])
            cells = [method, *pairs[method].tolist()]
        return cells[1:] if column in INTERFACES else cells


@dataclass
class Bench:
    runner: Runner
    device: str

    def command(self, column: str) -> list[str | Path]:
        if column in MODULES:
            return [sys.executable, "-m", "krait_bench.interfaces.driver"]
        program = f"benchmarks/from_{DRIVERS[column]}" if column in DRIVERS else "tools/krait-solve"
        return [self.runner.build / program]

    @property
    def plug_in(self) -> Path:
        return self.runner.build / "src/libkrait_petsc.so"

    def has(self, column: str) -> bool:
        if column in MODULES:
            found = bool(importlib.util.find_spec(MODULES[column]))
        else:
            found = Path(self.command(column)[0]).exists()
        if not found:
            print(f"benchmarks/run: left out {column}, which is not installed", file=sys.stderr)
        return found

    def run(self, case: Case, column: str, *words: str | Path) -> str:
        """A rival that runs out of time ends by its own alarm."""
        is_threaded = self.device == "cuda" and column in INTERFACES
        environment = environment_for(None if is_threaded else 1)
        environment["KRAIT_OPTIONS"] = f"-device {self.device}"
        environment["PYTHONPATH"] = f"{ROOT / 'benchmarks'}:{environment.get('PYTHONPATH', '')}"
        command = [*self.command(column), *words]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode not in (0, -signal.SIGALRM):
            print(f"{case.feature.name}, {column}: {done.stderr.strip()[:500]}", file=sys.stderr)
        return done.stdout

    def options(self, case: Case, column: str, method: str) -> str:
        if column == "PETSc":
            return f"{PETSC_OPTIONS[method]} -ksp_rtol {TOLERANCE} -ksp_norm_type unpreconditioned"
        if column not in INTERFACES:
            return f"{MODULES[column]} {method}"
        own = case.feature.options
        if column == "Plug-in":
            own = f"-dll_append {self.plug_in} -ksp_type krait " + own.replace("-", "-krait_")
        return f"{own} -ksp_rtol {TOLERANCE}"

    def time_driver(self, case: Case, column: str, method: str) -> list[float]:
        records = case.folder / f"{column}-{method}"
        records.touch()
        self.run(case, column, case.folder / "problem", records, self.options(case, column, method))
        shape = len(case.problem.b), case.problem.matrices[0].shape[1]
        seconds = []
        for k, record in enumerate(np.fromfile(records, [("seconds", "f8"), ("x", "f8", shape)])):
            if not case.problem.is_solved_by(record["x"], max(0, k - 1)):
                print(f"{case.feature.name}, {column} {method}: x is wrong", file=sys.stderr)
                break
            seconds.append(float(record["seconds"]))
        records.unlink()
        return seconds

    def time_tool(self, case: Case) -> list[float]:
        """Under -preload the tool runs twice, and its second x replaces its first."""
        matrix, sides, solution = (case.folder / f"{name}.bin" for name in "Abx")
        words = f"{self.options(case, TOOL, '')} -preload on".split()
        output = self.run(case, TOOL, "-A", matrix, "-b", sides, "-o", solution, *words)
        if not solution.exists():
            return []
        with solution.open("rb") as file:
            x = np.array([petsc_binary.read_vector(file) for _ in case.problem.b])
        lines = re.findall("Seconds:.*", output) if case.problem.is_solved_by(x, 0) else []
        return [sum(map(float, re.findall(r"[\d.]+", line))) for line in lines]

    def time(self, case: Case, column: str) -> None:
        for method in [""] if column in INTERFACES else case.feature.rivals.get(column, "").split():
            seconds = (
                self.time_tool(case) if column == TOOL else self.time_driver(case, column, method)
            )
            case.add(column, method, seconds)


def write_case(scratch: str, runner: Runner, feature: Feature, rows: int) -> Case:
    problem = feature.make(min(rows, feature.most_rows), np.random.default_rng(runner.seed))
    folder = Path(tempfile.mkdtemp(dir=scratch))
    problem.write(folder / "problem")
    for name, items in {"A.bin": problem.matrices[:1], "b.bin": list(problem.b)}.items():
        with (folder / name).open("wb") as file:
            for item in items:
                petsc_binary.write(file, item)
    return Case(feature, problem, folder)


def measure(runner: Runner, device: str, sizes: Sequence[int]) -> Table:
    bench, on_gpu = Bench(runner, device), device == "cuda"
    rivals = ["SciPy", "CuPy", "PETSc"] if on_gpu else ["SciPy", "PETSc"]
    columns = [column for column in INTERFACES + rivals if bench.has(column)]
    headings = ["Feature", "Rows"]
    for column in columns:
        headings += (
            [column, "First", "Later"] if column in rivals else [f"{column}, first", "Later"]
        )

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(write_case, scratch, runner, feature, rows)
            for rows in sizes
            for feature in FEATURES
        ]
        cases = [job.result() for job in jobs]
        probe = f"tools/krait-solve -A {cases[0].folder / 'A.bin'} -device {device}"
        name = runner.once(probe, None if on_gpu else 1).profile["device"]
        runs = "one process" if runner.rounds == 1 else f"the best of {runner.rounds} processes"
        method = f"{name}; milliseconds, from {runs}."

        def table() -> Table:
            return Table(headings, [row for case in cases for row in case.rows(columns)], method)

        def time_all(columns: Sequence[str]) -> None:
            for case, column in product(cases, columns):
                bench.time(case, column)
                runner.save(table())

        # A GPU's host has cores enough for SciPy to run while CuPy does.
        in_turn = [column for column in columns if not on_gpu or column not in ("SciPy", "CuPy")]
        for _ in range(runner.rounds):
            time_all(in_turn)
            if on_gpu:
                waiting = pool.map(partial(bench.time, column="SciPy"), cases)
                time_all(["CuPy"] if "CuPy" in columns else [])
                list(waiting)
        return table()


def on_cpu(runner: Runner) -> Table:
    return measure(runner, "cpu", [SMALL, LARGE_ON_CPU])


def on_gpu(runner: Runner) -> Table:
    return measure(runner, "cuda", [SMALL, LARGE_ON_GPU])
