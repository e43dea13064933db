"""A library in a process of its own, so that a crash or a hang costs only one measurement."""

import os
import subprocess
import sys
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from krait_bench.runner import ROOT, RunError
from krait_bench.steps.arrays import HAS_GPU
from krait_bench.steps.libraries.library import Outline

ONE_CPU_THREAD = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
START_PATIENCE = 60  # seconds to load a library or a sequence
STEP_PATIENCE = 10 if HAS_GPU else 600


class Process:
    """Runs a module that calls answer_parent(). The process starts again after a failure."""

    def __init__(self, module: str, start_message: object, environment: dict[str, str] | None):
        self.module, self.start_message = module, start_message
        folders = filter(None, [str(ROOT / "benchmarks"), os.environ.get("PYTHONPATH")])
        self.environment = (
            os.environ | {"PYTHONPATH": os.pathsep.join(folders)} | (environment or {})
        )
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.connection, other_end = Pipe()
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-m", self.module, str(other_end.fileno())],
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
        """The process keeps its last system, so loading that again costs nothing."""
        if not self.process:
            self.start()
        try:
            self.connection.send(name)
            outline: Outline = self.receive(max(START_PATIENCE, STEP_PATIENCE))
        except (RunError, ConnectionError) as error:
            self.close()
            raise RunError(error) from error
        return outline


def answer_parent(serve: Callable[[Connection], None]) -> None:
    parent = Connection(int(sys.argv[1]))
    try:
        serve(parent)
    except RunError as error:
        parent.send(error)
