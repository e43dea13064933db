# SPDX-License-Identifier: GPL-3.0-or-later
"""scripts/test-openfoam runs these tests, and says where OpenFOAM, the adapter and Krait are."""

import os
from pathlib import Path

import pytest

from krait_bench.openfoam.case import OpenFoam


@pytest.fixture(scope="session")
def foam():
    return OpenFoam(Path(os.environ["WM_PROJECT_DIR"]), Path(os.environ["KRAIT_ADAPTER"]))


@pytest.fixture(params=[1, 2], ids=["one_rank", "two_ranks"])
def ranks(request):
    return request.param
