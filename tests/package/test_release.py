"""What follows the release's manual, or was stored by a release, still builds, runs and opens."""

import json
import re
import struct
import subprocess

import pytest
from installed import BUILD, ROOT, run

RELEASE = ROOT / "tests/release"
STORED = RELEASE / "stored"
EX19 = BUILD / "examples/ex19"


@pytest.mark.parametrize(
    ("source", "compiler", "mpi_compiler", "standard", "package"),
    [
        ("program.c", "cc", "mpicc", "c99", "krait"),
        ("program.cpp", "c++", "mpicxx", "c++20", "krait"),
        ("program.F90", "gfortran", "mpifort", "f2008", "krait-fortran"),
    ],
    ids=["C", "CXX", "Fortran"],
)
def test_its_programs_build_without_a_warning_and_pass(
    prefix, tmp_path, source, compiler, mpi_compiler, standard, package
):
    if not (described := next(prefix.rglob(f"{package}.pc"), None)):
        pytest.skip("this build has no Fortran module")
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=str(described.parent))
    config = next(prefix.rglob("KraitConfig.cmake")).read_text()
    features = re.findall(r"KRAIT_(WITH_\w+) (?:ON|TRUE|1)\)", config)
    macros = [f"-D{name}" for name in (*features, "OMPI_SKIP_MPICXX")]
    command = [mpi_compiler if "WITH_MPI" in features else compiler, f"-std={standard}", *macros]
    run(*command, "-Wall", "-Wextra", "-Werror", RELEASE / source, *flags.split(), cwd=tmp_path)
    assert run(tmp_path / "a.out", "-stored", STORED, cwd=tmp_path) == "All is as it was\n"


def test_its_options_are_all_read(prefix):
    """-help lists the options that apply to the rest of the command line."""
    methods = """gmres fgmres lgmres pgmres gcr cg fcg pipecg minres bcgs bcgsl bicg tfqmr lsqr
        richardson chebyshev preonly"""
    preconditioners = """none jacobi pbjacobi sor ilu icc fsai lu cholesky qr bjacobi asm mg gamg
        hypre air fieldsplit lsc cpr composite ksp redundant auto shell"""
    listed = run(prefix / "bin/krait-solve", "-help", "-ksp_guess_type", "fischer")
    listed += run(EX19, "-help", "-snes_ksp_ew", "-pc_factor_shift_type", "nonzero")
    for option, names in ("-ksp_type", methods), ("-pc_type", preconditioners):
        listed += "".join(run(EX19, "-help", option, name) for name in names.split())
    released = (RELEASE / "options.txt").read_text().split()
    assert set(released) - set(re.findall(r"^  (-\w+)", listed, re.M)) == set()


@pytest.mark.parametrize(
    ("options", "status"), [("", 0), ("-pc_type none -ksp_max_it 1", 1), ("-pc_type unknown", 2)]
)
def test_its_exit_statuses_stay(prefix, options, status):
    command = [prefix / "bin/krait-solve", "-A", STORED / "A.bin", *options.split()]
    assert subprocess.run(command, capture_output=True).returncode == status


def test_its_options_file_gives_its_solution_and_its_rows_of_the_profile(tmp_path):
    outputs = ["-snes_view_solution", "binary:x.bin", "-log_view", "json:profile.json"]
    run(EX19, "-options_file", STORED / "cavity.options", *outputs, cwd=tmp_path)

    def solution(path):
        return struct.unpack(">2i324d", path.read_bytes())

    def rows(folder):
        stages = json.loads((folder / "profile.json").read_text())["stages"]
        return {event["name"] for stage in stages for event in stage["events"]}

    assert solution(tmp_path / "x.bin") == pytest.approx(solution(STORED / "cavity.bin"), abs=1e-8)
    assert rows(STORED) - rows(tmp_path) == set()


@pytest.mark.parametrize(
    ("picture", "name"), [("solution", "cavity.vts"), ("profile", "profile.json")]
)
def test_its_results_can_be_drawn(prefix, tmp_path, picture, name):
    run(prefix / "bin/krait-plot", picture, STORED / name, "-o", tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
