"""Runs Krait's programs, and reads their profiles."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from krait_bench.table import Table

ROOT = Path(__file__).parents[2]


class RunError(Exception):
    pass


def environment_for(threads: int | None) -> dict[str, str]:
    return os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})


def output_of(
    command: Sequence[str | Path], threads: int | None = None, statuses: Sequence[int] = (0,)
) -> str:
    environment = environment_for(threads)
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
    except OSError as error:
        raise RunError(error) from error
    if done.returncode not in statuses:
        raise RunError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout


def mpirun(ranks: int) -> list[str]:
    """The words before a program. One rank needs none."""
    words = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-n", str(ranks)]
    return words if ranks > 1 else []


def names_of(name: str, size: int) -> set[str]:
    """The words by which --only picks a system."""
    return {name, f"{name}-{size}"}


def grid(*sides: int) -> str:
    return " ".join(f"-da_grid_{axis} {side}" for axis, side in zip("xyz", sides, strict=False))


@dataclass
class Run:
    output: str
    profile: dict[str, Any]
    process_seconds: float

    def events(self, name: str) -> list[dict[str, Any]]:
        stages = self.profile["stages"]
        return [event for stage in stages for event in stage["events"] if event["name"] == name]

    def total(self, name: str, figure: str) -> float:
        return float(sum(event[figure] for event in self.events(name)))

    def seconds(self, name: str) -> float:
        return float(sum(event["seconds"]["max"] for event in self.events(name)))

    @property
    def counts(self) -> list[int]:
        """The iterations of each linear solve."""
        return [int(n) for n in re.findall(r"Linear solve .* iterations (\d+)", self.output)]

    @property
    def counts_text(self) -> str:
        return ", ".join(map(str, self.counts))

    @property
    def microseconds_an_iteration(self) -> float:
        return 1e6 * self.seconds("KSPSolve") / sum(self.counts)

    @property
    def complexity(self) -> float:
        """Of a multigrid, under -ksp_view."""
        return float(re.findall(r"operator = (\S+)", self.output)[0])

    @property
    def megabytes(self) -> float:
        return 1e-6 * float(self.profile["peak_device_bytes"])


@dataclass
class Petsc:
    """One that was built with CUDA."""

    prefix: Path
    source: Path
    plug_in: Path


@dataclass
class Runner:
    build: Path
    rounds: int
    matrices: Path | None
    systems: Path | None = None
    petsc: Petsc | None = None
    peers: dict[str, Path | None] = field(default_factory=dict)
    flow: Path = Path("flow")
    deck: Path | None = None
    sequences: list[str] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    seed: int = 0
    ranks: int = 1
    save: Callable[[Table], None] = field(default=lambda _: None)  # takes an unfinished table
    medians: dict[tuple[str, int], Run] = field(default_factory=dict)

    @property
    def library(self) -> Path:
        return self.build / "src/libkrait.so"

    def chosen(self, cases: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
        """The names and sizes of a table's systems that --only leaves."""
        if left := [case for case in cases if not self.only or names_of(*case) & set(self.only)]:
            return left
        raise RunError("--only names none of its systems")

    def peer_library(self, peer: str, file_name: str) -> Path | None:
        """A peer's path is its shared library, or a folder that holds the library."""
        path = self.peers.get(peer)
        if not path or path.is_file():
            return path
        if found := next(path.rglob(file_name), None):
            return found
        raise RunError(f"there is no {file_name} in {path}")

    def once(self, command: str, threads: int | None = None, ranks: int = 1) -> Run:
        """A solve may stop short of converging only where the command limits its iterations."""
        program, *options = command.split()
        with tempfile.TemporaryDirectory() as folder:
            profile = Path(folder) / "profile.json"
            options += ["-ksp_converged_reason", "-log_view", f"json:{profile}"]
            start = time.perf_counter()
            output = output_of(
                [*mpirun(ranks), self.build / program, *options],
                threads,
                statuses=(0, 1) if "-ksp_max_it" in options else (0,),
            )
            seconds = time.perf_counter() - start
            return Run(output, json.loads(profile.read_text()), seconds)

    def median(self, command: str, threads: int | None = None, ranks: int = 1) -> Run:
        if (command, ranks) not in self.medians:
            runs = [self.once(command, threads, ranks) for _ in range(self.rounds)]
            runs.sort(key=lambda run: run.seconds("KSPSolve"))
            self.medians[command, ranks] = runs[len(runs) // 2]
        return self.medians[command, ranks]

    def on_gpu(self, command: str) -> Run:
        return self.median(f"{command} -device cuda")

    def has_gpu(self) -> bool:
        return str(self.once("examples/ex19").profile["device"]).startswith("CUDA")

    def gpu_name(self) -> str:
        device = self.on_gpu("examples/ex19").profile["device"]
        return str(device.split(": ")[1].split(",")[0])

    def method(self, device: str | None = None) -> str:
        runs = "one run" if self.rounds == 1 else f"the median of {self.rounds} runs"
        return f"{device or self.gpu_name()}; each row is {runs}."
