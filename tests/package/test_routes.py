"""Each way to get Krait into another project, taken outside the checkout as far as a solve."""

import os
import re
import shutil

import pytest
from installed import BUILD, ROOT, run

PROGRAMS = {
    "C": ("08-from-c.c", "x = 1 2 3 after 3 iterations"),
    "CXX": ("06-own-pde.cpp", "The middle is at 1"),
}


def solve_in_project(folder, language, *settings):
    source, answer = PROGRAMS[language]
    shutil.copy(ROOT / "tests/package/CMakeLists.txt", folder)
    shutil.copy(ROOT / "tutorials" / source, folder)
    run("cmake", "-B", "out", f"-DLANGUAGE={language}", f"-DSOURCE={source}", *settings, cwd=folder)
    run("cmake", "--build", "out", "--parallel", str(len(os.sched_getaffinity(0))), cwd=folder)
    assert answer in run(folder / "out/app")


@pytest.mark.parametrize("language", PROGRAMS)
def test_find_package(prefix, tmp_path, language):
    solve_in_project(tmp_path, language, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_fortran_by_either_route(prefix, tmp_path):
    if not (described := next(prefix.rglob("krait-fortran.pc"), None)):
        pytest.skip("this build has no Fortran module")
    source = ROOT / "tests/bindings/fortran/module_test.f90"
    flags = run(
        "pkg-config", "--cflags", "--libs", "krait-fortran", PKG_CONFIG_PATH=str(described.parent)
    )
    run("gfortran", source, *flags.split(), cwd=tmp_path)
    shutil.copy(ROOT / "tests/package/CMakeLists.txt", tmp_path)
    settings = ["-DLANGUAGE=Fortran", f"-DSOURCE={source}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    run("cmake", "-B", "out", *settings, cwd=tmp_path)
    run("cmake", "--build", "out", cwd=tmp_path)
    assert run(tmp_path / "a.out") == run(tmp_path / "out/app") == ""


def test_pkg_config(flags, tmp_path):
    source, answer = PROGRAMS["C"]
    run("cc", "-std=c99", "-pedantic-errors", ROOT / "tutorials" / source, *flags, cwd=tmp_path)
    assert answer in run(tmp_path / "a.out")


@pytest.mark.parametrize(
    ("source", "options", "shown"),
    [
        ("10-own-preconditioner.cpp", "-pc_type gamg -mg_levels_pc_type neumann", "type: neumann"),
        ("11-own-method.cpp", "", "type: cr"),
    ],
)
def test_a_plain_compiler_extends_the_installed_library(flags, tmp_path, source, options, shown):
    run("c++", "-std=c++20", ROOT / "tutorials" / source, *flags, cwd=tmp_path)
    assert shown in run(tmp_path / "a.out", "-ksp_view", *options.split())


def test_the_installed_tools_run(prefix, tmp_path):
    (tmp_path / "A.mtx").write_text("%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 4\n")
    assert "CONVERGED" in run(prefix / "bin/krait-solve", "-A", tmp_path / "A.mtx")
    assert "4.0000000" in run(prefix / "bin/krait-eigen", "-A", tmp_path / "A.mtx")
    assert "usage" in run(prefix / "bin/krait-plot", "--help")


def test_no_installed_file_leads_back_to_the_checkout(prefix):
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in path.read_text()
    for path in [*prefix.rglob("*.so"), prefix / "bin/krait-solve"]:
        assert str(BUILD) not in run("ldd", path)


def test_only_the_public_api_is_exported(prefix):
    listing = run("nm", "-DCj", "--defined-only", next(prefix.rglob("libkrait.so")))
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h*"))
    assert "krait_solver_solve" in listing
    for symbol in listing.splitlines():
        name = re.search(r"krait(?:_\w+|::(?:detail::)?(\w+))", symbol)
        assert name, symbol
        assert re.search(rf"\b{name[1] or name[0]}(\(|;| \{{| final| :|\*)", headers), symbol


@pytest.mark.parametrize("kind", ["DEB", "TGZ"])
def test_a_package(tmp_path, kind):
    run("cpack", "-G", kind, "-B", tmp_path, cwd=BUILD)
    files = tmp_path / "files"
    if kind == "DEB":
        (package,) = tmp_path.glob("*.deb")
        assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
        run("dpkg-deb", "--extract", package, files)
    else:
        shutil.unpack_archive(next(tmp_path.glob("*.tar.gz")), files)
    solve_in_project(tmp_path, "C", f"-DCMAKE_PREFIX_PATH={next(files.iterdir())}")


def test_fetch_content(tmp_path):
    """From a repository of the files as they are now, with a quick build of the CPU back end."""
    origin = tmp_path / "origin"
    for name in ("cmake", "include", "src"):
        shutil.copytree(ROOT / name, origin / name)
    for name in ("CMakeLists.txt", "LICENSE"):
        shutil.copy(ROOT / name, origin)
    git = ["git", "-C", origin, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "-m", "Krait")
    quick = [
        "-DKRAIT_CUDA=OFF",
        "-DKRAIT_PETSC=OFF",
        "-DKRAIT_COMPLEX=OFF",
        "-DCMAKE_BUILD_TYPE=None",
    ]
    solve_in_project(tmp_path, "C", f"-DKRAIT_URL={origin.as_uri()}", *quick)
