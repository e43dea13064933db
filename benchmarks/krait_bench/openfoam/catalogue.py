"""The cases of the benchmark, and how each is meshed."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from krait_bench.openfoam.case import Case, OpenFoam, tutorial
from krait_bench.openfoam.cavity import cavity


def blocks(name: str, foam: OpenFoam, folder: Path, ranks: int) -> Case:
    case = tutorial(foam, name, folder)
    case.run("blockMesh")
    case.decompose(ranks)
    return case


def dam_break(foam: OpenFoam, folder: Path, ranks: int, refinement: int = 4) -> Case:
    case = tutorial(foam, "multiphase/interFoam/laminar/damBreak/damBreak", folder)
    case.replace(
        "system/blockMeshDict",
        r"\((\d+) (\d+) 1\) simple",
        rf"(#eval{{\1 * {refinement}}} #eval{{\2 * {refinement}}} 1) simple",
    )
    case.add("system/controlDict", "adjustTimeStep no;")
    case.run("blockMesh")
    case.run("setFields")
    case.decompose(ranks)
    return case


def motor_bike(foam: OpenFoam, folder: Path, ranks: int) -> Case:
    case = tutorial(foam, "incompressible/simpleFoam/motorBike", folder)
    (folder / "constant/triSurface").mkdir()
    surface = foam.prefix / "tutorials/resources/geometry/motorBike.obj.gz"
    shutil.copy(surface, folder / "constant/triSurface")
    for program in ["surfaceFeatureExtract", "blockMesh", "snappyHexMesh -overwrite"]:
        case.run(program)
    case.decompose(ranks)
    case.run("potentialFoam -writephi", ranks)
    return case


@dataclass(frozen=True)
class Recipe:
    make: Callable[[OpenFoam, Path, int], Case]  # in a folder, for a number of ranks
    steps: int
    pressure: str = "p"


RECIPES = {
    "pitzDaily": Recipe(partial(blocks, "incompressible/simpleFoam/pitzDaily"), 200),
    "damBreak": Recipe(dam_break, 20, "p_rgh"),
    "channel": Recipe(partial(blocks, "incompressible/pimpleFoam/LES/periodicPlaneChannel"), 20),
    "cavity64": Recipe(partial(cavity, side=64), 10),
    "motorBike": Recipe(motor_bike, 40),
    "cavity128": Recipe(partial(cavity, side=128), 12),
}
