"""The wheel's krait-solve, which also reads and writes .npy, .npz and .mat files."""

import os
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from krait import _core

if TYPE_CHECKING:
    from krait._copies import Copy

INPUTS: tuple[str, ...] = (
    "-A",
    "-b",
    "-P",
    "-x0",
    "-null_space",
    "-near_null_space",
    "-coordinates",
)
INPUTS += ("-gradient", "-curl", "-fields")
OUTPUTS = ("-o", "-o_matrix")
ARRAY_FILE = re.compile(r"(.*\.(?:np[yz]|mat))(?::(\w+))?", re.DOTALL | re.IGNORECASE)


@contextmanager
def _reporting(copy: "Copy") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # NumPy and SciPy raise many kinds
        print(f"error: {copy.option} {copy.original}: {error}", file=sys.stderr)
        sys.exit(2)


def _use_copies(words: list[str], folder: Path) -> "dict[str, Copy]":
    """Puts the name of a copy in the place of each file of NumPy or MATLAB."""
    # The last of an option counts, and it may have two dashes.
    places = {re.sub("^--", "-", word): place + 1 for place, word in enumerate(words[:-1])}
    copies: dict[str, Copy] = {}
    for option in (*INPUTS, *OUTPUTS):
        if option not in places or not (parts := ARRAY_FILE.fullmatch(words[places[option]])):
            continue
        from krait import _copies  # SciPy takes a while to import

        copy = _copies.Copy(option, Path(parts[1]), parts[2], folder)
        with _reporting(copy):
            if option in OUTPUTS:
                copy.check_output(copies.get("-x0"))
            elif not copy.read_original():
                continue
            words[places[option]] = copy.link()
        copies[option] = copy
    return copies


def main() -> int:
    words = ["krait-solve", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        copies = _use_copies(words, Path(folder))
        handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
        status = _core.run_krait_solve([os.fsencode(word) for word in words])
        signal.signal(signal.SIGINT, handler)
        for copy in (copies[option] for option in OUTPUTS if option in copies):
            with _reporting(copy):
                copy.write_original()
        return status
