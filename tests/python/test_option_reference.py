"""The manual's options, against those that -help lists."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ("options", "multigrid", "incomplete", "direct", "coupled", "profiling")
OPTION = r"(?<![\w…])-[a-z]\w*\b(?!…)"
INNER = (
    "-sub_",
    "-mg_levels_",
    "-mg_coarse_",
    "-fieldsplit_",
    "-lsc_",
    "-pw_",
    "-redundant_",
    "-ksp_ksp_",
)
INNER += ("-cpr_", "-ams_", "-ads_", "-ksp_pc_", "-ksp_mat_")
OWN_TO_EX19 = {"-lidvelocity", "-prandtl", "-grashof"}


def options_in(help_text):
    return dict(re.findall(r"^  (-\w+) (.*)", help_text, re.M))


@pytest.fixture
def types(ex19):
    options = options_in(ex19("-help"))
    return {name: options[name].split(": ")[1].split(", ") for name in ("-ksp_type", "-pc_type")}


@pytest.fixture
def listed(ex19, types):
    """By every method and preconditioner, each with its default."""
    lines = [f"{name} {kind}" for name, kinds in types.items() for kind in kinds]
    options = {}
    lines += ["-pc_type gamg -pc_gamg_type classical", "-pc_factor_solve_type isai"]
    lines += ["-pc_type fieldsplit -pc_fieldsplit_type schur"]
    lines += [
        "-pc_type fieldsplit -pc_fieldsplit_type augmented -pc_fieldsplit_detect_saddle_point"
    ]
    lines += ["-pc_type hypre -pc_hypre_boomeramg_relax_type_all jacobi"]
    for line in ["", "-snes_ksp_ew -pc_factor_shift_type nonzero", *lines]:
        options = options_in(ex19(f"-help {line}")) | options
    return {name: re.match("<(.*?)>", text)[1] for name, text in options.items()}


@pytest.fixture(scope="module")
def tables():
    """The cells of each row that describes options, as opposed to PETSc's that Krait lacks."""
    pages = "\n\n".join((DOCS / f"{name}.md").read_text() for name in PAGES)
    found = re.findall(r"^\| (?:PETSc's option|Option) \|.*?\n\n", pages, re.M | re.S)
    return [row.split(" | ") for table in found for row in table.splitlines()[2:] if row]


def test_each_listed_option_is_documented(listed):
    manual = "".join((DOCS / f"{name}.md").read_text() for name in PAGES)
    own = {name for name in listed if not name.startswith(INNER)} - OWN_TO_EX19
    assert " ".join(own - set(re.findall(OPTION, manual))) == ""


def test_each_documented_option_is_listed(listed, tables):
    documented = {name for row in tables for name in re.findall(OPTION, row[0])}
    assert len(documented) > 70
    assert documented - set(listed) == {"-da_grid_z"}  # ex19 has two dimensions


def test_the_documented_numbers_are_the_defaults(listed, tables):
    compared = 0
    for names, defaults, *_ in tables:
        numbers = defaults.split(";")[0].strip(" |").split(", ")
        if all(re.fullmatch(r"[\d.e-]+", number) for number in numbers):
            for name, number in zip(re.findall(OPTION, names), numbers, strict=False):
                assert float(listed[name]) == float(number), name
                compared += 1
    assert compared > 20


@pytest.mark.parametrize("option", ["-ksp_type", "-pc_type"])
def test_each_type_is_documented(tables, types, option):
    (row,) = (row for row in tables if row[0] == f"| `{option}`")
    assert set(re.findall(r"`(\w+)`", row[2])) == set(types[option])
