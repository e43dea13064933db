"""Keyword arguments as PETSc's options."""

import difflib
import os
import re
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from krait import _core
from krait._arrays import Scalar
from krait._results import KraitWarning

Value = bool | int | float | complex | str | os.PathLike[str] | Sequence[int | float | str] | None
Options = Mapping[str, Value]

OF_CONTEXT = ("comm_", "cuda_", "device", "log_", "use_gpu_aware_mpi")
OF_SOLVER = ("cpr_", "fieldsplit_", "ksp_", "mat_", "mg_", "pc_", "redundant_", "sub_")
OF_SCIPY = {"maxiter": ("ksp_max_it", "eps_max_it"), "tol": ("ksp_rtol",), "sigma": ("eps_target",)}


def default_tolerance(dtype: Scalar) -> float:
    return 1e-5 if dtype.char in "fF" else 1e-8


def _as_word(name: str, value: Value) -> str:
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**31:
        value = int(value)  # as in ksp_max_it=1e4
    if isinstance(value, complex | np.complexfloating):
        value = f"{value.real}{value.imag:+}i" if value.imag else float(value.real)
    word = str(value).lower() if isinstance(value, bool) else str(value)
    if '"' in word or re.match(r"-[A-Za-z_]", word):
        raise ValueError(f"{word!r} cannot be the value of the option {name}")
    return f'"{word}"'


def as_text(options: Options) -> str:
    """True stands for an option with no value, and None for one that is not given."""
    for name in options:
        if not re.fullmatch(r"[A-Za-z]\w*", name):
            raise ValueError(f"{name!r} is no name of an option, which is written without its dash")
    return " ".join(
        f"-{name}" if value is True else f"-{name} {_as_word(name, value)}"
        for name, value in options.items()
        if value is not None
    )


def of_context(options: Options) -> Options:
    return {name: value for name, value in options.items() if name.startswith(OF_CONTEXT)}


def of_solver(options: Options) -> Options:
    return {name: value for name, value in options.items() if not name.startswith(OF_CONTEXT)}


def require_used(session: _core.Session, options: Options, is_automatic: bool) -> None:
    """Under `auto`, an option may be for a solver that has not been chosen."""
    unused = [name.lstrip("-") for name in session.unused_options()]
    if not unused:
        return
    known = sorted((name.lstrip("-") for name in session.known_options()), key=len)
    for name in unused:
        if name not in options or name in known:  # KRAIT_OPTIONS, or overridden by that
            continue
        near = [
            other
            for other in known
            if other.endswith(f"_{name}") or other in OF_SCIPY.get(name, ())
        ]
        near += difflib.get_close_matches(
            name, known, cutoff=0.85 if name.startswith(OF_SOLVER) else 0.6
        )
        if near:
            raise ValueError(f"this solver has no option {name}; did you mean {near[0]}?")
        if not is_automatic or not name.startswith(OF_SOLVER):
            raise ValueError(f"this solver has no option {name}")
        _warn_of(name)


def warn_of_unused(session: _core.Session, options: Options) -> None:
    """For options that only a solve reads, after which an error would lose the result."""
    for name in session.unused_options():
        if name.lstrip("-") in options:
            _warn_of(name.lstrip("-"))


def _warn_of(name: str) -> None:
    warnings.warn(f"the solver that was chosen has no option {name}", KraitWarning, stacklevel=4)
