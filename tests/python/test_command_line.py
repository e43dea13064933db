import errno
import os
from pathlib import Path

import pytest
from matplotlib.figure import Figure

LOG = "  0 KSP Residual norm 1.000000000000e+00\n  1 KSP Residual norm 1.000000000000e-03\n"


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")]
)
def test_the_program_draws_standard_input_in_the_format_named(program, name, start):
    result = program("history", "-", "-o", name, log=LOG)
    assert result.returncode == 0, result.stderr
    assert list(Path().iterdir()) == [Path(name)]
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize("command", ["solution", "history", "profile"])
def test_the_program_names_a_missing_file(program, command):
    result = program(command, "no such", "-o", "a.png")
    assert result.returncode == 2
    assert result.stderr == "krait-plot: cannot read no such: No such file or directory\n"


@pytest.mark.parametrize(
    ("name", "cause"), [("a", "extension"), ("a.doc", "extension"), ("none/a.png", "No such file")]
)
def test_a_bad_output_is_refused(refusal, name, cause):
    Path("log").write_text(LOG)
    line = refusal("history", "log", to=name)
    assert f"cannot write {name}: " in line
    assert cause in line


def test_a_failed_write_keeps_the_old_picture(refusal, monkeypatch):
    def fill_the_disk(figure, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Figure, "savefig", fill_the_disk)
    Path("log").write_text(LOG)
    Path("a.png").write_text("old")
    assert "cannot write a.png: No space left" in refusal("history", "log", to="a.png")
    assert Path("a.png").read_text() == "old"
