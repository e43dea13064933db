"""tutorials/15-from-fenicsx.py"""

import re
import subprocess
from pathlib import Path

import pytest
from reports import KRAIT, assert_carried_over

PYTHON = "/usr/bin/python3"  # Debian's packages are not in the tests' own environment
TUTORIAL = Path(__file__).parents[3] / "tutorials/15-from-fenicsx.py"


@pytest.fixture(scope="module", autouse=True)
def _fenicsx():
    script = "import dolfinx, petsc4py; print(petsc4py.get_config()['PETSC_DIR'])"
    theirs = subprocess.run([PYTHON, "-c", script], capture_output=True, text=True).stdout.strip()
    ours = subprocess.check_output(["pkg-config", "--variable=prefix", "PETSc"], text=True).strip()
    if not theirs or Path(theirs).resolve() != Path(ours).resolve():
        pytest.skip("no FEniCSx is installed for this PETSc")


@pytest.mark.parametrize("ranks", [1, 2])
def test_only_options_change(launch, ranks):
    theirs = re.search(r"The kinetic energy is \S+", launch([PYTHON, TUTORIAL], "", ranks))[0]
    ours = launch([PYTHON, TUTORIAL], f"{KRAIT} -ksp_converged_reason", ranks)
    assert_carried_over(ours)
    for part in "CONVERGED_RTOL", "type: minres", "Split fieldsplit_u", "type: gamg", theirs:
        assert part in ours
