import re
from pathlib import Path

import pytest

from conftest import EX19
from krait_bench.__main__ import ON_CPU, ON_GPU, PAGES
from krait_bench.openfoam.table import TABLES as OPENFOAM_TABLES
from krait_bench.runner import RunError, Runner
from krait_bench.table import Table, write_into


def test_a_table_replaces_only_its_own_place():
    page = Path("page.md")
    rest = "<!-- end -->\nKept.\n<!-- other -->\nAlso kept.\n<!-- end -->\n"
    page.write_text(f"<!-- mine -->\n{rest}")
    for seconds, printed in [(0.012345, "0.0123"), (1234.5, "1234")]:
        write_into([page], "mine", Table(["Name", "s"], [[r"a\1", seconds]], "Once."))
        table = f"| Name | s |\n|---|--:|\n| a\\1 | {printed} |\n\n*Once.*\n"
        assert page.read_text() == f"<!-- mine -->\n{table}{rest}"


def test_each_table_has_one_place_in_the_pages():
    text = "".join(page.read_text() for page in PAGES)
    places = re.findall(r"<!-- (\S+) -->\n.*?<!-- end -->", text, re.DOTALL)
    assert sorted(places) == sorted([*ON_GPU, *ON_CPU, *OPENFOAM_TABLES])


def test_a_run_gives_its_counts_and_its_profile():
    runner = Runner(EX19.parents[1], rounds=1, matrices=None)
    run = runner.once("examples/ex19 -da_grid_x 20 -da_grid_y 20 -pc_type none")
    assert run.counts == [166, 196]  # PETSc's
    assert 0 < run.seconds("KSPSolve") < run.seconds("SNESSolve")
    with pytest.raises(RunError, match="-pc_type"):
        runner.once("examples/ex19 -pc_type jacobbi")
