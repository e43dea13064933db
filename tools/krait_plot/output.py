"""Writes a picture whole, or not at all."""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from . import InputError


def require_separate(path: Path, inputs: list[str]) -> None:
    """Refuses a picture that would replace one of the files that it is drawn from."""
    for name in inputs:
        source = Path("/dev/stdin" if name == "-" else name)
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"cannot write {path}: it is also an input")


def save(figure: Figure, path: Path) -> None:
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise InputError(f"cannot write {path}: its extension must be one of {', '.join(formats)}")
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".krait-plot-") as folder:
            draft = Path(folder, path.name)
            figure.savefig(draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    except RuntimeError as error:  # as for .pgf without LaTeX
        raise InputError(f"cannot write {path}: {error}") from error
