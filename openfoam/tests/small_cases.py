# SPDX-License-Identifier: GPL-3.0-or-later
"""Small cases, of which each has something that the adapter must get right."""

import subprocess
from functools import partial

from krait_bench.openfoam.case import tutorial
from krait_bench.openfoam.catalogue import blocks, dam_break
from krait_bench.openfoam.cavity import cavity

MIXER = "incompressible/pimpleFoam/laminar/mixerVesselAMI2D/mixerVesselAMI2D"


def halves(axis):
    counts = " ".join("2" if name == axis else "1" for name in "xyz")
    return f"method simple; coeffs {{ n ({counts}); }}"


def meshed(name, programs, foam, folder, ranks):
    case = tutorial(foam, name, folder)
    for program in ["blockMesh", *programs]:
        case.run(program)
    case.decompose(ranks, halves("y"))
    return case


def mixer(foam, folder, ranks, name=MIXER, patch_entries=""):
    """A rotor turns behind an AMI, which both ranks share."""
    case = tutorial(foam, name, folder)
    case.replace("system/blockMeshDict.m4", r"define\(Nz, \d+\)", "define(Nz, 2)")
    mesh = subprocess.check_output(["m4", folder / "system/blockMeshDict.m4"], text=True)
    (folder / "system/blockMeshDict").write_text(mesh)
    case.replace("system/blockMeshDict", "cyclicAMI;", f"cyclicAMI; {patch_entries}")
    case.run("blockMesh")
    case.run("topoSet")
    case.add("system/controlDict", "deltaT 0.004;")  # for faces to meet new neighbours
    case.decompose(ranks, halves("y"))
    return case


def swirling_pipe(patch_type, foam, folder, ranks):
    """A sector of a pipe, whose sides are a rotation apart, and on different ranks."""
    case = tutorial(foam, "incompressible/simpleFoam/pipeCyclic", folder)
    case.replace("system/blockMeshDict", "cyclicAMI", patch_type)
    case.replace("system/blockMeshDict", "halfAngle +45.0", "halfAngle 30")
    case.replace("system/blockMeshDict", r"\(50 5 5\)", "(40 8 8)")
    case.add("0/U", "boundaryField { inlet { type fixedValue; value uniform (1 0.3 0); } }")
    case.run("blockMesh")
    case.decompose(ranks, halves("y"))
    return case


def refining_dam_break(foam, folder, ranks):
    case = tutorial(foam, "multiphase/interFoam/laminar/damBreakWithObstacle", folder)
    case.replace("system/blockMeshDict", r"\(32 32 32\)", "(12 12 12)")
    for program in ["blockMesh", "topoSet", "subsetMesh -overwrite c0 -patch walls", "setFields"]:
        case.run(program)
    case.decompose(ranks, halves("x"))
    return case


def regions(foam, folder, ranks):
    """Several meshes, whose energy equations share one matrix."""
    case = tutorial(foam, "basic/chtMultiRegionFoam/2DImplicitCyclic", folder)
    for program in ["blockMesh", "topoSet", "splitMeshRegions -cellZones -overwrite"]:
        case.run(program)
    for region in (folder / "system").glob("*/changeDictionaryDict"):
        case.run(f"changeDictionary -region {region.parent.name}")
    return case


def with_an_empty_rank(foam, folder, ranks):
    case = cavity(foam, folder, 1, side=14)
    case.write("constant/ranks", f"{14**3} {{0}}", kind="labelList")
    case.decompose(ranks, 'method manual; coeffs { dataFile "ranks"; }')
    return case


pitz_daily = partial(blocks, "incompressible/simpleFoam/pitzDaily")
cube = partial(cavity, side=16)

ON_ONE_AND_TWO_RANKS = {
    "pitzDaily": pitz_daily,
    "cavity": cube,
    "damBreak": partial(dam_break, refinement=1),
    "cyclic": partial(swirling_pipe, "cyclic"),
    "rotated_AMI": partial(swirling_pipe, "cyclicAMI"),
    "sliding_AMI": mixer,
    "low_weights": partial(mixer, patch_entries="lowWeightCorrection 1;"),
    "ACMI": partial(meshed, "incompressible/pimpleFoam/RAS/oscillatingInletACMI2D", []),
    "fan": partial(
        meshed,
        "incompressible/pimpleFoam/RAS/TJunctionFan",
        ["topoSet", "createBaffles -overwrite"],
    ),
    "refinement": refining_dam_break,
}
ON_ONE_RANK = {
    "AMI_with_new_faces": partial(mixer, name=f"{MIXER}-topologyChange"),
    "regions": regions,
    "finite_area": partial(meshed, "finiteArea/surfactantFoam/planeTransport", ["makeFaMesh"]),
}
ON_TWO_RANKS = {"empty_rank": with_an_empty_rank}
