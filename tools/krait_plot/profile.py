"""Draws a profile: each event's share of the time, and its GB/s against the bandwidth roof."""

import textwrap
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from . import InputError
from .report import Event, Report, Stage

KERNEL_COLOUR = "#2b6ca3"
SOLVER_COLOUR = "#b9cfe2"
ROOF_COLOUR = "#c0392b"
CLEAR_OF_LINES = {"facecolor": "white", "edgecolor": "none", "pad": 1}


@dataclass(frozen=True)
class Row:
    place: int  # counted from the top
    label: str
    share: float  # percent of the run's time
    rate: float  # GB/s
    colour: str


def draw(report: Report, min_share: float) -> Figure:
    headings, rows = lay_out(report, min_share)
    if not rows:
        raise InputError(f"no event took {min_share:g}% of the time or more; see --min-share")
    height = len(headings) + len(rows)
    title = title_of(report)
    figure = Figure(figsize=(10, 1.7 + 0.17 * title.count("\n") + 0.26 * height))
    figure.suptitle(title, fontsize="medium")
    shares, rates = figure.subplots(1, 2, sharey=True, width_ratios=[1, 2.4])

    labels = headings | {row.place: row.label for row in rows}
    shares.set_yticks(list(labels), list(labels.values()))
    shares.set_ylim(height - 0.4, -0.6)
    for heading in shares.get_yticklabels()[: len(headings)]:
        heading.set_fontweight("bold")
    for axes in (shares, rates):
        axes.tick_params(left=False)
        axes.grid(axis="x")

    draw_shares(shares, rows)
    draw_rates(rates, rows)
    draw_roof(rates, report)
    handles = [
        Patch(color=KERNEL_COLOUR, label="An operation"),
        Patch(color=SOLVER_COLOUR, label="A solver's step, with the operations inside it"),
        *rates.lines,
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, fontsize="small")
    return figure


def lay_out(report: Report, min_share: float) -> tuple[dict[int, str], list[Row]]:
    """A heading for each stage; under it the solvers' steps, then the rest, the longest first."""

    def share(part: Event | Stage) -> float:
        return 100 * part.seconds / report.seconds if report.seconds else 0

    headings: dict[int, str] = {}
    rows: list[Row] = []
    for stage in report.stages:
        events = [event for event in stage.events if share(event) >= min_share]
        if events:
            headings[len(headings) + len(rows)] = (
                f"{shortened(stage.name)}: {percent(share(stage))}"
            )
        for event in sorted(events, key=lambda e: (not is_solver_step(e), -e.seconds)):
            rows.append(
                Row(
                    place=len(headings) + len(rows),
                    label=label_of(event, stage),
                    share=share(event),
                    rate=event.gigabytes_per_second,
                    colour=SOLVER_COLOUR if is_solver_step(event) else KERNEL_COLOUR,
                )
            )
    return headings, rows


def is_solver_step(event: Event) -> bool:
    """Whether it is made of other events. A profile does not say, so this goes by PETSc's names."""
    return event.name.startswith(("SNES", "KSP", "PC", "MG")) and event.name != "SNESFunctionEval"


def label_of(event: Event, stage: Stage) -> str:
    if event.fused_into and event.seconds == 0:
        return f"{event.name} (all fused)"
    guests = [e.name for e in stage.events if e is not event and event.name in e.fused_into]
    return shortened(" + ".join([event.name, *guests]))


def title_of(report: Report) -> str:
    ranks = "1 rank" if report.ranks == 1 else f"{report.ranks} ranks"
    command = textwrap.fill(report.command, 110, max_lines=3, break_on_hyphens=False)
    return f"{command}\n{report.device}; {ranks}; {report.seconds:.3g} s"


def draw_shares(axes: Axes, rows: list[Row]) -> None:
    draw_bars(axes, rows, [row.share for row in rows], [percent(row.share) for row in rows])
    axes.set(
        xlabel="Percent of the run's time; rows overlap", xlim=(0, 122), xticks=range(0, 101, 25)
    )


def draw_rates(axes: Axes, rows: list[Row]) -> None:
    rates = [row.rate for row in rows]
    draw_bars(axes, rows, rates, [number(rate) if rate else "no bytes counted" for rate in rates])
    axes.set_xlabel("GB/s; data from cache can pass the roof")
    axes.margins(x=0.08)


def draw_bars(axes: Axes, rows: list[Row], lengths: list[float], labels: list[str]) -> None:
    places = [row.place for row in rows]
    bars = axes.barh(places, lengths, height=0.7, color=[row.colour for row in rows])
    axes.bar_label(bars, labels, padding=4, fontsize="small", bbox=CLEAR_OF_LINES)


def draw_roof(axes: Axes, report: Report) -> None:
    """The rates are sums over ranks, and a profile does not say whether those share a device."""
    label = f"Roof, {number(report.roof)} GB/s: {report.roof_basis}"
    axes.axvline(report.roof, color=ROOF_COLOUR, label=label)
    if report.ranks > 1:
        roof = report.ranks * report.roof
        label = f"{number(roof)} GB/s, if each of the {report.ranks} ranks has that to itself"
        axes.axvline(roof, color=ROOF_COLOUR, linestyle="--", label=label)


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def percent(value: float) -> str:
    return f"{value:.0f}%" if value >= 10 else f"{value:.1f}%"


def shortened(name: str) -> str:
    return name if len(name) <= 40 else name[:39] + "…"
