import functools
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLUGIN = Path(os.environ.get("KRAIT_PLUGIN", ROOT / "build/src/libkrait_petsc.so")).absolute()
MPI = Path(os.environ.get("KRAIT_MPI_BIN", ""))


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Builds a C program against the PETSc that pkg-config finds."""
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "PETSc"], text=True)

    @functools.cache
    def build(source):
        program = tmp_path_factory.mktemp("program") / source.stem
        subprocess.run(
            [MPI / "mpicc", "-w", source, "-o", program, *flags.split(), "-lm"], check=True
        )
        return program

    return build


@pytest.fixture
def run(compiled, tmp_path):
    """Runs a program with the plug-in loaded, and returns all that it printed."""

    def run_source(source, options, ranks=1, fails=False):
        mpirun = [MPI / "mpirun", "--oversubscribe", "--allow-run-as-root", "-n", str(ranks)]
        command = [*mpirun, compiled(ROOT / source), "-dll_append", PLUGIN, *options.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run_source
