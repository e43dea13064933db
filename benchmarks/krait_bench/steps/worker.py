"""Replays sequences in a library's own process."""

import functools
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

from krait_bench.runner import RunError
from krait_bench.steps.libraries.library import Library, Setting
from krait_bench.steps.process import STEP_PATIENCE, Process, answer_parent
from krait_bench.steps.replay import Replay, records
from krait_bench.steps.sequences.catalogue import load
from krait_bench.steps.sequences.sequence import Sequence

TOO_SLOW = "too slow"


class Worker(Process):
    def __init__(
        self,
        kind: type[Library],
        path: Path,
        cache: Path,
        environment: dict[str, str] | None = None,
        loader: Callable[[str, Path], Sequence] = load,
    ):
        super().__init__(__name__, (kind, path, cache, loader), environment)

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
    answer_parent(serve)
