"""Reads what -snes_monitor, -ksp_monitor and -ksp_monitor_true_residual print."""

import math
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import InputError

NUMBER = r"-?(?:\d\.\d+e[-+]\d\d+|nan|inf)"
LINE = re.compile(
    r"^(?P<indent> *?)(?P<iteration>  \d| \d\d|\d{3,}) (?P<solver>SNES|KSP) "
    rf"(?:Function|Residual|\w+ resid) norm +(?P<norm>{NUMBER})"
    rf"(?: true resid norm +(?P<true_norm>{NUMBER}))?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Step:
    iteration: int  # 0 begins a solve
    norm: float
    true_norm: float | None = None


@dataclass(frozen=True)
class Log:
    name: str
    steps: dict[str, list[Step]]  # of the outermost "SNES" and "KSP", if they printed any


def read(path: str) -> Log:
    name = "standard input" if path == "-" else os.fsencode(path).decode(errors="replace")
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    lines = list(LINE.finditer(content.decode(errors="replace")))
    if not lines:
        raise InputError(f"{name} has no monitor lines; run with -ksp_monitor or -snes_monitor")
    if not any(
        0 < float(line[part] or 0) < math.inf for line in lines for part in ("norm", "true_norm")
    ):
        raise InputError(f"{name} has no norm that a log scale can show: all are 0 or not finite")

    steps = {}
    for solver in ("SNES", "KSP"):
        if own := [line for line in lines if line["solver"] == solver]:
            outermost = min(line["indent"] for line in own)
            steps[solver] = steps_of(line for line in own if line["indent"] == outermost)
    return Log(name, steps)


def steps_of(lines: Iterable[re.Match[str]]) -> list[Step]:
    steps: list[Step] = []
    for line in lines:
        iteration = int(line["iteration"])
        true_norm = float(line["true_norm"]) if line["true_norm"] else None
        # With both of KSP's monitors on, the true residual's line repeats the one before.
        if true_norm is not None and steps[-1:] == [Step(iteration, float(line["norm"]))]:
            steps.pop()
        steps.append(Step(iteration, float(line["norm"]), true_norm))
    return steps
