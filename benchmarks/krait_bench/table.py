"""A table of results, and its place in the manual."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

Cell = str | int | float | None


def as_text(cell: Cell) -> str:
    """A measured number has three digits."""
    if isinstance(cell, float) and cell > 0:
        return f"{cell:.{max(0, 2 - math.floor(math.log10(cell)))}f}"
    return "" if cell is None else str(cell)


@dataclass
class Table:
    columns: list[str]
    rows: list[list[Cell]]
    method: str

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return f"| {' | '.join(cells)} |\n"

        is_text = [
            any(isinstance(cell, str) for cell in cells) for cells in zip(*self.rows, strict=True)
        ]
        rule = "".join("|---" if text else "|--:" for text in is_text) + "|\n"
        body = "".join(line([as_text(cell) for cell in row]) for row in self.rows)
        return f"{line(self.columns)}{rule}{body}\n*{self.method}*\n"


def write_into(pages: Iterable[Path], name: str, table: Table) -> None:
    """Replaces what stands between <!-- name --> and <!-- end -->, in any of the pages."""
    place = re.compile(f"(<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in pages:
        text, count = place.subn(lambda found: found[1] + table.markdown(), page.read_text())
        if count:
            page.write_text(text)
