"""The README's picture of the table named peers."""

from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from krait_bench.runner import ROOT
from krait_bench.table import Table, as_text

TIMES = slice(2, 5)  # the columns of Krait, hypre and AMGX, whose cells start with the seconds


def draw_peers(table: Table, path: Path) -> None:
    """Two bars for each system: Krait, and the fastest other library that solves it."""
    libraries = [column.removesuffix(", s") for column in table.columns[TIMES]]
    with matplotlib.style.context(ROOT / "tools/krait_plot/krait.mplstyle"):
        figure = Figure(figsize=(7, 4.4))
        axes = figure.subplots()
        for place, row in enumerate(table.rows):
            times = [
                (float(cell.split()[0]), library)
                for cell, library in zip(row[TIMES], libraries, strict=True)
                if isinstance(cell, str) and cell[0].isdigit()
            ]
            ours = [pair for pair in times if pair[1] == "Krait"]
            best = sorted(pair for pair in times if pair not in ours)[:1]
            for shift, colour, pairs in [(-0.2, "tab:blue", ours), (0.2, "0.65", best)]:
                for seconds, library in pairs:
                    bar = axes.barh(place + shift, seconds, 0.38, color=colour)
                    axes.bar_label(bar, [f"{library} {as_text(seconds)}"], padding=3, fontsize=8)
            if not best:
                axes.text(0, place + 0.2, " No peer solved it", va="center", fontsize=8)
        axes.set_yticks(range(len(table.rows)), [str(row[0]).split("`")[1] for row in table.rows])
        axes.set_ylim(len(table.rows) - 0.5, -0.5)
        axes.margins(x=0.15)
        axes.set_xlabel("Seconds to set up and solve")
        axes.set_title("Krait with no options, and the fastest peer that reaches the same residual")
        figure.savefig(path)
