"""Reads the profile that -log_view json:FILE writes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import InputError

VERSION = 1


@dataclass(frozen=True)
class Event:
    name: str
    seconds: float  # of the slowest rank
    gigabytes_per_second: float  # over all ranks
    fused_into: dict[str, float]  # calls, by the event whose kernel made them


@dataclass(frozen=True)
class Stage:
    name: str
    seconds: float
    events: list[Event]


@dataclass(frozen=True)
class Report:
    command: str
    device: str
    ranks: int
    roof: float  # GB/s, of one rank's device
    roof_basis: str
    seconds: float
    stages: list[Stage]


def read(path: str) -> Report:
    try:
        top = json.loads(Path(path).read_text(encoding="utf-8", errors="replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON, as -log_view json:FILE writes: {error}") from error
    if not isinstance(top, dict) or top.get("format") != "krait-profile":
        raise InputError(f'{path} is not a profile: it lacks "format": "krait-profile"')
    try:
        if top["version"] != VERSION:
            raise InputError(
                f"{path} is a profile of version {top['version']!r}, "
                f"and this krait-plot reads version {VERSION}"
            )
        return report_of(top)
    except KeyError as error:
        raise InputError(f"{path} is a damaged profile: it lacks the member {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged profile: {error}") from error


def report_of(top: dict[str, Any]) -> Report:
    return Report(
        command=str(top["command"]),
        device=str(top["device"]),
        ranks=int(amount(top["ranks"])),
        roof=amount(top["bandwidth_bytes_per_second"]) / 1e9,
        roof_basis=str(top["bandwidth_basis"]),
        seconds=amount(top["total"]["seconds"]["max"]),
        stages=[stage_of(stage) for stage in top["stages"]],
    )


def stage_of(stage: dict[str, Any]) -> Stage:
    events = [event_of(event) for event in stage["events"]]
    return Stage(str(stage["name"]), amount(stage["seconds"]["max"]), events)


def event_of(event: dict[str, Any]) -> Event:
    return Event(
        name=str(event["name"]),
        seconds=amount(event["seconds"]["max"]),
        gigabytes_per_second=amount(event["gigabytes_per_second"]),
        fused_into={host: amount(calls) for host, calls in dict(event["fused_into"]).items()},
    )


def amount(value: Any) -> float:
    if not isinstance(value, int | float) or not 0 <= value < float("inf"):
        raise ValueError(f"{value!r} is not an amount")
    return float(value)
