"""Krait beside the fastest of GAMG's settings."""

from krait_bench.openfoam.timing import PEERS, Timing
from krait_bench.runner import output_of
from krait_bench.table import Cell, Table, as_text

TABLES = ("openfoam", "openfoam-cpu")
COLUMNS = [
    "Case",
    "Cells",
    "OpenFOAM's fastest",
    "Iterations",
    "A later solve, ms",
    "Speed-up",
    "All solves, s",
    "Whole run, s",
]


def row_of(name: str, timings: dict[str, Timing]) -> list[Cell]:
    ours = timings["Krait"]
    peers = {solver: timing for solver, timing in timings.items() if solver in PEERS}
    fastest = min(peers, key=lambda solver: peers[solver].later_solve)
    best = peers[fastest]

    def pair(theirs: float, krait: float) -> str:
        return f"{as_text(theirs)}, {as_text(krait)}"

    return [
        name,
        ours.cells,
        fastest,
        f"{best.iterations:.1f}, {ours.iterations:.1f}",
        pair(1e3 * best.later_solve, 1e3 * ours.later_solve),
        best.later_solve / ours.later_solve,
        pair(min(peer.all_solves for peer in peers.values()), ours.all_solves),
        pair(min(peer.whole_run for peer in peers.values()), ours.whole_run),
    ]


def table_of(results: dict[str, dict[str, Timing]], ranks: int) -> Table:
    results = {
        name: runs for name, runs in results.items() if "Krait" in runs and PEERS.keys() & runs
    }
    device = "the CPU"
    if any("solves on the GPU" in runs["Krait"].log for runs in results.values()):
        device = output_of(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]).split("\n")[
            0
        ]
    method = (
        f"{'One rank' if ranks == 1 else f'{ranks} ranks'}, with Krait on {device}; one run. "
        "A pair is OpenFOAM's figure, and then Krait's."
    )
    return Table(COLUMNS, [row_of(name, runs) for name, runs in results.items()], method)
