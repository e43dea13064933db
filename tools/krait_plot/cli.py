"""The command line."""

import argparse
import sys
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from . import InputError, history, monitor, output, profile, report, solution, vts


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="krait-plot", description="Draws what Krait writes.")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"Draws {summary}.")
        command.add_argument(
            "-o",
            dest="output",
            metavar="FILE",
            type=Path,
            required=True,
            help="the picture; its extension, such as .png, .svg or .pdf, gives the format",
        )
        return command

    command = add_command("solution", "the fields on a grid, with streamlines")
    command.add_argument("file", metavar="FILE.vts", help="from -snes_view_solution vtk:FILE.vts")
    command.add_argument(
        "--field", metavar="NAME", action="append", help="draw only this field; may be repeated"
    )
    command.add_argument(
        "--velocity",
        nargs=2,
        metavar=("U", "V"),
        help="the fields that streamlines follow (default: x_velocity y_velocity)",
    )

    command = add_command("history", "residual norms against iterations")
    command.add_argument(
        "logs",
        metavar="LOG",
        nargs="+",
        help="what -ksp_monitor, -ksp_monitor_true_residual or -snes_monitor printed; "
        "- is standard input",
    )

    command = add_command("profile", "each event's GB/s against the bandwidth roof")
    command.add_argument("file", metavar="RUN.json", help="from -log_view json:RUN.json")
    command.add_argument(
        "--min-share",
        metavar="PERCENT",
        type=float,
        default=0.5,
        help="leave out events with less of the run's time (default: %(default)s)",
    )
    return parser


def draw(arguments: argparse.Namespace) -> Figure:
    if arguments.command == "solution":
        return solution.draw(vts.read(arguments.file), arguments.field, arguments.velocity)
    if arguments.command == "history":
        return history.draw([monitor.read(name) for name in arguments.logs])
    return profile.draw(report.read(arguments.file), arguments.min_share)


def main(argv: list[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    inputs = arguments.logs if arguments.command == "history" else [arguments.file]
    try:
        output.require_separate(arguments.output, inputs)
        with matplotlib.style.context(Path(__file__).with_name("krait.mplstyle")):
            output.save(draw(arguments), arguments.output)
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"cannot read {error.filename}: {error.strerror}"
    else:
        return 0
    print("krait-plot:", *message.splitlines(), file=sys.stderr)
    return 2
