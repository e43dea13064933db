"""A lid-driven cube at a Reynolds number of 1000, from the tutorial's square."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from krait_bench.openfoam.case import Case, OpenFoam, tutorial

Triple = tuple[int, ...]

# The vertices of a block's faces, for each axis and each direction along it.
FACES = {
    (0, -1): "(0 4 7 3)",
    (0, 1): "(2 6 5 1)",
    (1, -1): "(1 5 4 0)",
    (1, 1): "(3 7 6 2)",
    (2, -1): "(0 3 2 1)",
    (2, 1): "(4 5 6 7)",
}
CORNERS = [(x, y, z) for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
LID = (1, 1)


def boxes_along_axes(ranks: int) -> Triple:
    """The split that is nearest to cubes."""
    splits = itertools.product(range(1, ranks + 1), repeat=3)
    return min((split for split in splits if math.prod(split) == ranks), key=sum)


def block_of(rank: int, ranks: int, side: int) -> str:
    """The blockMeshDict of one rank's box."""
    counts = boxes_along_axes(ranks)
    boxes = list(itertools.product(*map(range, counts)))
    box = boxes[rank]
    ends = [(i * side // n, (i + 1) * side // n) for i, n in zip(box, counts, strict=True)]
    lid = walls = processors = ""
    for (axis, step), face in FACES.items():
        beyond = tuple(i + step * (a == axis) for a, i in enumerate(box))
        if beyond in boxes:
            other = boxes.index(beyond)
            processors += (
                f"procBoundary{rank}to{other} {{ type processor; myProcNo {rank}; "
                f"neighbProcNo {other}; faces ({face}); }}"
            )
        elif (axis, step) == LID:
            lid = face
        else:
            walls += face
    vertices = "".join(f"({ends[0][x]} {ends[1][y]} {ends[2][z]})" for x, y, z in CORNERS)
    cells = " ".join(str(last - first) for first, last in ends)
    return f"""
        scale {0.1 / side};
        vertices ({vertices});
        blocks (hex (0 1 2 3 4 5 6 7) ({cells}) simpleGrading (1 1 1));
        boundary (movingWall {{ type wall; faces ({lid}); }}
                  fixedWalls {{ type wall; faces ({walls}); }} {processors});"""


def mesh_part(case: Case, rank: int, ranks: int, side: int) -> None:
    part = f"processor{rank}"
    case.write(f"{part}/blockMeshDict", block_of(rank, ranks, side))
    for field in (case.folder / "0").iterdir():
        (case.folder / part / "0").mkdir(exist_ok=True)
        (case.folder / part / "0" / field.name).write_text(field.read_text())
        case.add(f"{part}/0/{field.name}", 'boundaryField { "proc.*" { type processor; } }')
    case.run(f"blockMesh -case {part} -dict {case.folder / part}/blockMeshDict")


def cavity(foam: OpenFoam, folder: Path, ranks: int, side: int) -> Case:
    """Each rank's box is meshed by itself, in a tenth of the time that decomposePar would take."""
    case = tutorial(foam, "incompressible/icoFoam/cavity/cavity", folder)
    case.add("constant/transportProperties", "nu 1e-4;")
    case.add("system/controlDict", f"deltaT {0.05 / side}; writeFormat binary;")
    if ranks == 1:
        case.write("system/blockMeshDict", block_of(0, 1, side))
        case.run("blockMesh")
        return case
    case.write("system/decomposeParDict", f"numberOfSubdomains {ranks}; method scotch;")
    with ThreadPoolExecutor(ranks) as pool:
        list(pool.map(lambda rank: mesh_part(case, rank, ranks, side), range(ranks)))
    return case
