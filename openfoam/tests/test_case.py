# SPDX-License-Identifier: GPL-3.0-or-later
"""The edits that the tests and the benchmarks make to a case."""

import pytest

from krait_bench.openfoam.case import Case


@pytest.mark.parametrize(
    ("entries", "kept"),
    [
        ("", []),
        (
            'libs\n(\n  overset // (a comment)\n  "libmeshTools.so"\n);',
            ["overset", '"libmeshTools.so"'],
        ),
        ("functions { probe { libs (sampling); } }", []),
    ],
    ids=["no_list", "a_list", "a_function_objects_list"],
)
def test_the_adapter_joins_the_cases_libraries_once(foam, tmp_path, entries, kept):
    case = Case(foam, tmp_path)
    case.write("system/controlDict", entries)
    case.load_adapter()
    case.load_adapter()

    libraries = case.run("foamDictionary system/controlDict -entry libs -value")
    assert libraries.split() == ["(", f'"{foam.adapter}"', *kept, ")"]
