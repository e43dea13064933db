import functools
import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("reports")

ROOT = Path(__file__).parents[3]
PLUGIN = Path(os.environ.get("KRAIT_PLUGIN", ROOT / "build/src/libkrait_petsc.so")).absolute()
MPI = Path(os.environ.get("KRAIT_MPI_BIN", ""))
AS_IN_PETSC = {"KRAIT_OPTIONS": "-comm_group_size 1"}  # a block for each rank, also on one GPU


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


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Runs a command on some ranks with the plug-in loaded, and returns all that it printed."""

    def launch_command(command, options, ranks=1, fails=False):
        mpirun = [MPI / "mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
        done = subprocess.run(
            [*mpirun, "-n", str(ranks), *command],
            cwd=tmp_path_factory.mktemp("run"),
            env=os.environ | AS_IN_PETSC | {"PETSC_OPTIONS": f"-dll_append {PLUGIN} {options}"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    return launch_command


@pytest.fixture(scope="session")
def run(compiled, launch):
    """The same for a C program's source."""

    def run_source(source, options, ranks=1, fails=False):
        return launch([compiled(ROOT / source)], options, ranks, fails)

    return run_source


@pytest.fixture(scope="session")
def petsc_has():
    """Whether PETSc's configuration defines a macro, such as PETSC_USE_COMPLEX, less its prefix."""
    flags = subprocess.check_output(["pkg-config", "--cflags", "PETSc"], text=True).split()
    command = [MPI / "mpicc", "-E", "-dM", *flags, "-include", "petscconf.h", "-x", "c", os.devnull]
    macros = subprocess.check_output(command, text=True)
    return lambda name: f"#define PETSC_{name} " in macros
