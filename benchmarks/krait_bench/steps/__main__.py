"""Replays sequences with chosen options of Krait, and prints each step. It builds nothing."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from krait_bench.runner import ROOT, RunError
from krait_bench.steps.libraries.krait import AUTO, Krait
from krait_bench.steps.libraries.library import Setting
from krait_bench.steps.replay import Replay, records
from krait_bench.steps.sequences.catalogue import NAMES, STANDARD, load, prepare
from krait_bench.steps.sequences.sequence import Sequence


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m krait_bench.steps", description=__doc__)
    add = parser.add_argument
    add("sequences", nargs="*", default=STANDARD, help=f"{NAMES}; default: {' '.join(STANDARD)}")
    add("--options", action="append", help=f"as in --options='{AUTO}'; it may be repeated")
    add("--steps", type=int, help="stop after this step")
    add("--brief", action="store_true", help="print only the mean of each replay")
    add("--library", type=Path, default=ROOT / "build/src/libkrait.so", help="libkrait.so")
    add("--systems", type=Path, default=ROOT / "build/systems", help="a folder for the sequences")
    arguments = parser.parse_args()
    if arguments.steps is not None and arguments.steps < 1:
        parser.error("--steps must be at least 1")
    return arguments


def show(krait: Krait, name: str, sequence: Sequence, options: str, is_brief: bool) -> bool:
    """Returns whether each step was solved. An earlier pass pays for first use."""
    replay = Replay(Setting(options))
    list(records(krait, sequence, replay.setting))
    for number, record in enumerate(records(krait, sequence, replay.setting)):
        replay.records.append(record)
        if not is_brief:
            print(
                f"{number:5} {1e3 * record.seconds:9.3f} ms {record.iterations:5} iterations"
                f"  {record.residual:.1e}{'' if record.is_solved else ' FAILED'}  {krait.remark()}"
            )
    failures = sum(not record.is_solved for record in replay.records)
    print(
        f"{name:12} {replay.milliseconds_a_step:9.3f} ms {replay.iterations_a_step:7.1f} iterations"
        f"{f'  {failures} FAILED' if failures else ''}  {options}",
        flush=True,
    )
    return not failures


def main() -> int:
    arguments = parse_arguments()
    are_solved = []
    try:
        with closing(Krait(arguments.library)) as krait:
            prepare(arguments.sequences, arguments.systems, arguments.library)
            for name in arguments.sequences:
                sequence = load(name, arguments.systems)
                sequence.steps = min(sequence.steps, arguments.steps or sequence.steps)
                for options in arguments.options or [AUTO]:
                    are_solved.append(show(krait, name, sequence, options, arguments.brief))
    except RunError as error:
        print(f"krait_bench.steps: {error}", file=sys.stderr)
        return 2
    return 0 if all(are_solved) else 1


if __name__ == "__main__":
    sys.exit(main())
