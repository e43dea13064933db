"""The wheel's krait-solve and krait-eigen, which also read and write .npy, .npz and .mat files."""

import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from krait import _core

if TYPE_CHECKING:
    from krait._copies import Copy

SHARED_INPUTS = ("-A", "-P", "-near_null_space", "-coordinates", "-gradient", "-curl", "-fields")
OUTPUTS = ("-o", "-o_matrix", "-o_values")
ARRAY_FILE = re.compile(r"(.*\.(?:np[yz]|mat))(?::(\w+))?", re.DOTALL | re.IGNORECASE)


@contextmanager
def _reporting(copy: "Copy") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # NumPy and SciPy raise many kinds
        print(f"error: {copy.option} {copy.original}: {error}", file=sys.stderr)
        sys.exit(2)


def _use_copies(words: list[str], options: tuple[str, ...], folder: Path) -> "dict[str, Copy]":
    """Puts the name of a copy in the place of each file of NumPy or MATLAB."""
    # The last of an option counts, and it may have two dashes.
    places = {re.sub("^--", "-", word): place + 1 for place, word in enumerate(words[:-1])}
    copies: dict[str, Copy] = {}
    for option in options:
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


def _run(name: str, program: Callable[[list[bytes]], int], own_files: tuple[str, ...]) -> int:
    words = [name, *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        copies = _use_copies(words, (*SHARED_INPUTS, *own_files), Path(folder))
        handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
        status = program([os.fsencode(word) for word in words])
        signal.signal(signal.SIGINT, handler)
        for copy in (copies[option] for option in OUTPUTS if option in copies):
            with _reporting(copy):
                copy.write_original()
        return status


def solve() -> int:
    files = ("-b", "-x0", "-null_space", "-o", "-o_matrix")
    return _run("krait-solve", _core.run_krait_solve, files)


def eigen() -> int:
    files = ("-B", "-initial_space", "-deflation_space", "-o", "-o_values")
    return _run("krait-eigen", _core.run_krait_eigen, files)
