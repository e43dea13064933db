"""A library in a process of its own, so that a crash or a hang costs only one replay."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from krait_bench.runner import ROOT, RunError
from krait_bench.steps.arrays import HAS_GPU
from krait_bench.steps.libraries.library import Library, Outline, Setting
from krait_bench.steps.replay import Replay, records
from krait_bench.steps.sequences.catalogue import load
from krait_bench.steps.sequences.sequence import Sequence

TOO_SLOW = "too slow"
ONE_CPU_THREAD = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
START_PATIENCE = 60  # seconds to load a library or a sequence
STEP_PATIENCE = 10 if HAS_GPU else 600


class Worker:
    def __init__(
        self,
        kind: type[Library],
        path: Path,
        cache: Path,
        environment: dict[str, str] | None = None,
        loader: Callable[[str, Path], Sequence] = load,
    ):
        self.start_message = (kind, path, cache, loader)
        self.environment = (
            os.environ | {"PYTHONPATH": str(ROOT / "benchmarks")} | (environment or {})
        )
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.connection, other_end = Pipe()
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(other_end.fileno())],
                pass_fds=[other_end.fileno()],
                env=self.environment,
                stdout=subprocess.DEVNULL,
            )
        self.connection.send(self.start_message)

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.connection.close()
            self.process = None

    def receive(self, patience: float) -> Any:
        if not self.connection.poll(patience):
            raise RunError(f"no answer in {patience} s")
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError) as error:
            raise RunError("the process crashed") from error
        if isinstance(message, RunError):
            raise message
        return message

    def load(self, name: str) -> Outline:
        """The process keeps its last sequence, so loading that again costs nothing."""
        if not self.process:
            self.start()
        try:
            self.connection.send(name)
            outline: Outline = self.receive(max(START_PATIENCE, STEP_PATIENCE))
        except (RunError, ConnectionError) as error:
            self.close()
            raise RunError(error) from error
        return outline

    def replay(
        self, name: str, setting: Setting, limits: list[float], patience: float | None = None
    ) -> Replay:
        """Runs as many steps as there are limits, unless the elapsed time passes a step's limit."""
        replay = Replay(setting)
        try:
            self.load(name)
            self.connection.send((setting, limits))
            while not isinstance(message := self.receive(patience or STEP_PATIENCE), str):
                replay.records.append(message)
            replay.failure = message
        except (RunError, ConnectionError) as error:
            replay.failure = str(error)
            self.close()
        return replay


def serve(connection: Connection) -> None:
    """Answers a name with an outline, and a setting with each record and then the failure or ""."""
    kind, path, cache, loader = connection.recv()
    library, sequence_of = kind(path), functools.lru_cache(1)(loader)
    while True:
        if isinstance(request := connection.recv(), str):
            sequence = sequence_of(request, cache)
            connection.send(library.outline_of(sequence))
            continue
        (setting, limits), elapsed, failure = request, 0.0, ""
        with closing(records(library, sequence, setting)) as steps:
            for number, (limit, record) in enumerate(zip(limits, steps, strict=False)):
                connection.send(record)
                elapsed += record.seconds if number else 0
                if not record.is_solved:
                    failure = f"a residual of {record.residual:.1e} at step {number}"
                elif elapsed > limit:
                    failure = TOO_SLOW
                if failure:
                    break
        connection.send(failure)


if __name__ == "__main__":
    parent = Connection(int(sys.argv[1]))
    try:
        serve(parent)
    except RunError as error:
        parent.send(error)
