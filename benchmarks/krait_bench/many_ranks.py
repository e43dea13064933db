"""What changes with the number of ranks, and what should not. These are counts, not times."""

import tempfile
from pathlib import Path

from krait_bench.applications import APPLICATIONS, command_for
from krait_bench.coupled import CASES
from krait_bench.runner import Runner, mpirun, output_of
from krait_bench.table import Cell, Table

RANKS = (9, 16, 64, 256)
SIDE = 128
STEPS = {
    "assembly": "The grid, and assembly",
    "asm": "`asm`",
    "gamg_level": "`gamg`, one coarsening",
    "classical_level": "Classical `gamg`, one coarsening",
    "mg_level": "`mg`, one coarsening",
    "gamg": "`gamg`, all levels",
    "classical": "Classical `gamg`, all levels",
    "mg": "`mg`, all levels",
    "iteration": "An iteration of `cg` with `gamg`",
}
# Each with its place in a line of benchmarks/traffic, and its unit.
FIGURES = {
    "Messages, mean": (0, 1),
    "Messages, most": (1, 1),
    "kB, most": (3, 1000),
    "Ranks sent to, most": (5, 1),
    "Collectives": (7, 1),
}


def count_traffic(runner: Runner, ranks: int) -> dict[str, list[float]]:
    program = [runner.build / "benchmarks/traffic", "-device", "cpu", "-side", str(SIDE)]
    lines = output_of([*mpirun(ranks), *map(str, program)], threads=1).splitlines()
    return {step: list(map(float, figures)) for step, *figures in map(str.split, lines)}


def traffic(runner: Runner) -> Table:
    runs = [count_traffic(runner, ranks) for ranks in RANKS]
    rows: list[list[Cell]] = []
    for step, name in STEPS.items():
        cells = [
            ", ".join(f"{run[step][place] / unit:.0f}" for run in runs)
            for place, unit in FIGURES.values()
        ]
        rows.append([name, *cells])
    counts = f"{', '.join(map(str, RANKS[:-1]))} and {RANKS[-1]}"
    method = f"Each cell has the figures on {counts} CPU ranks, with {SIDE} × {SIDE} points a rank."
    return Table(["Step", *FIGURES], rows, method)


def iterations(runner: Runner) -> Table:
    cases = [(name, each.sizes, each.options, False) for name, each in APPLICATIONS.items()]
    others = {case.system: case for case in reversed(CASES) if case.system not in APPLICATIONS}
    cases += [(name, each.sizes, each.options, each.with_pmat) for name, each in others.items()]
    rows: list[list[Cell]] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, sizes, options, with_pmat in cases:
            commands = [
                f"{command_for(name, size, runner.systems or Path(scratch), with_pmat)} {options}"
                for size in sizes
            ]
            counts = [
                ", ".join(
                    runner.once(f"{command} -device cpu", threads=1, ranks=ranks).counts_text
                    for command in commands
                )
                for ranks in (1, 16)
            ]
            rows.append([f"`{name}`", ", ".join(map(str, sizes)), *counts])
    return Table(["System", "Sizes", "One rank", "16 ranks"], rows, "Seed 0, on the CPU.")


def on_one_gpu(runner: Runner) -> Table:
    copies = ("VecCUDACopyTo", "VecCUDACopyFrom", "MatToOwner", "VecToOwner", "VecFromOwner")
    rows: list[list[Cell]] = []
    for count, options in [(1, ""), (4, ""), (12, ""), (4, "-comm_group_size 1")]:
        run = runner.median(f"benchmarks/host_poisson -preload -device cuda {options}", ranks=count)
        stages = {stage["name"]: stage for stage in run.profile["stages"]}
        events = {event["name"]: event["seconds"]["max"] for event in stages["Solve"]["events"]}
        transfers = sum(events.get(name, 0.0) for name in copies)
        # A lone rank fetches x after KSPSolve has ended.
        whole = events["KSPSolve"] + events.get("VecCUDACopyFrom", 0.0)
        label = f"{count}, `{options}`" if options else str(count)
        assembly = stages["Assemble"]["seconds"]["max"]
        rows.append([label, run.counts[-1], assembly, whole, transfers, whole - transfers])
    columns = ["Ranks", "Iterations", "Assembly, s", "Set-up and solve, s"]
    columns += ["Of which transfers, s", "Without them, s"]
    return Table(columns, rows, runner.method())
