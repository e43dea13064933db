"""Sequences by name. Each is generated once, and kept in a file."""

import multiprocessing
import pickle
import re
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from krait_bench.runner import RunError
from krait_bench.steps.arrays import moved, to_host, xp
from krait_bench.steps.sequences.heat import heat
from krait_bench.steps.sequences.recorded import recorded
from krait_bench.steps.sequences.reservoir import reservoir
from krait_bench.steps.sequences.sequence import Sequence
from krait_bench.steps.sequences.topology import topology

STANDARD = ["drift-12", "drift-37", "drift-121", "front-37", "front-121", "heat-46", "topology-26"]
NAMES = "drift-SIZE, front-SIZE, heat-SIZE, topology-SIZE, or a recording as FOLDER[:RTOL]"
GENERATED = re.compile(r"(drift|front|heat|topology)-([1-9]\d*)")
RECORDED = re.compile(r"(.*?)(?::([\d.]+(?:e-\d+)?))?")


def file_of(name: str, cache: Path) -> Path:
    return cache / f"{name}.pickle"


def generate(name: str, cache: Path, krait_path: Path) -> None:
    kind, size = name.split("-")
    sequence: Sequence
    if kind == "heat":
        sequence = heat(int(size), 200, krait_path)
    elif kind == "topology":
        sequence = topology(int(size), 40, krait_path)
    else:
        sequence = reservoir(int(size), has_front=kind == "front")
    unfinished = cache / f"{name}.part"
    with unfinished.open("wb") as file:
        pickle.dump(moved(sequence, to_host), file, pickle.HIGHEST_PROTOCOL)
    unfinished.replace(file_of(name, cache))


def prepare(names: Iterable[str], cache: Path, krait_path: Path) -> None:
    """Generates the sequences that `cache` lacks, each in a process of its own."""
    cache.mkdir(parents=True, exist_ok=True)
    missing = {n for n in names if GENERATED.fullmatch(n) and not file_of(n, cache).exists()}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(generate, cache=cache, krait_path=krait_path), missing))


def folder_and_rtol(name: str) -> tuple[Path, float]:
    parts = RECORDED.fullmatch(name)
    if not parts or not Path(parts[1]).is_dir():
        raise RunError(f"{name} is none of {NAMES}")
    return Path(parts[1]), float(parts[2] or 1e-2)


def label_of(name: str) -> str:
    return f"`{name if GENERATED.fullmatch(name) else folder_and_rtol(name)[0].name}`"


def load(name: str, cache: Path) -> Sequence:
    """With its arrays on the device. A generated sequence must have been prepared."""
    if not GENERATED.fullmatch(name):
        return moved(recorded(*folder_and_rtol(name)), xp.asarray)
    with file_of(name, cache).open("rb") as file:
        sequence: Sequence = pickle.load(file)
    return moved(sequence, xp.asarray)
