"""A program that follows the release's manual still runs."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


def test_its_program_passes():
    pytest.importorskip("torch")
    program = Path(
        os.environ.get("KRAIT_RELEASE", Path(__file__).parents[1] / "release"), "program.py"
    )
    has_mpi = find_spec("krait._mpi") and find_spec("mpi4py")
    command = [sys.executable, program, *(["mpi"] if has_mpi else [])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "All is as it was\n", done.stderr
