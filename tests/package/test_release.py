"""What was written against the release, or stored by it, still builds, runs and opens."""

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
    "compiler", ["cc -std=c99 program.c", "c++ -std=c++20 program.cpp"], ids=["C", "CXX"]
)
def test_its_programs_build_without_a_warning_and_pass(flags, tmp_path, compiler):
    strict = ["-Wall", "-Wextra", "-Werror", "-o", tmp_path / "app"]
    run(*compiler.split(), *strict, *flags, cwd=RELEASE)
    assert run(tmp_path / "app", "-stored", STORED) == "All is as it was\n"


def test_its_functions_are_all_there(prefix):
    exported = run("nm", "-DCj", "--defined-only", next(prefix.rglob("libkrait.so")))
    released = (RELEASE / "symbols.txt").read_text()
    assert set(released.splitlines()) - set(exported.splitlines()) == set()


def test_its_options_are_all_read(prefix):
    methods = "gmres fgmres pgmres bcgs tfqmr cg minres richardson chebyshev preonly"
    preconditioners = "none jacobi pbjacobi sor ilu icc lu cholesky qr bjacobi asm mg gamg shell"
    listed = run(prefix / "bin/krait-solve", "-help")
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
