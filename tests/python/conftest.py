import os
import subprocess
from pathlib import Path

import pytest

from krait_plot import cli, output

BUILD = Path(__file__).parents[2] / "build"
EX19 = Path(os.environ.get("KRAIT_EX19", BUILD / "examples/ex19")).absolute()
PROGRAM = Path(os.environ.get("KRAIT_PLOT", BUILD / "tools/krait-plot")).absolute()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ex19():
    """Solves a small cavity, and returns what that printed."""

    def run(options):
        words = f"-da_grid_x 13 -da_grid_y 9 -lidvelocity 10 -grashof 100 {options}".split()
        return subprocess.run([EX19, *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    return run


@pytest.fixture
def program():
    """Runs the build directory's krait-plot."""
    return lambda *words, log="": subprocess.run(
        [PROGRAM, *words], input=log, capture_output=True, text=True
    )


@pytest.fixture
def plot(monkeypatch):
    """Runs a command to its end, and returns the figure that it saved."""
    figures = []
    save = output.save

    def keep_and_save(figure, path):
        figures.append(figure)
        save(figure, path)

    monkeypatch.setattr(output, "save", keep_and_save)

    def run(*words):
        assert cli.main([*words, "-o", "out.svg"]) == 0
        return figures[-1]

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail and leave no file, and returns its one line."""

    def run(*words, to="out.png"):
        before = set(Path().iterdir())
        assert cli.main([*words, "-o", to]) == 2
        assert set(Path().iterdir()) == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run
