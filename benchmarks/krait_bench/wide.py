"""A system with more entries than 32-bit offsets can number."""

from krait_bench.runner import Runner, output_of
from krait_bench.table import Cell, Table


def measure(runner: Runner) -> Table:
    words = output_of([runner.build / "benchmarks/wide", "-device", "cuda"]).split()
    row: list[Cell] = [*map(int, words[:3]), *map(float, words[3:5]), f"{float(words[5]):.1e}"]
    columns = ["Rows", "Entries", "Iterations", "`wrap`, s", "Solve, s", "Relative error of x"]
    return Table(columns, [row], f"{runner.gpu_name()}; one run.")
