"""Edits and runs the cases of an installed OpenFOAM."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from krait_bench.runner import RunError


@dataclass(frozen=True)
class OpenFoam:
    """conda-forge's v2412, and the libkraitFoam.so that was built for it."""

    prefix: Path
    adapter: Path

    def command(self, program: str, ranks: int) -> list[str]:
        name, *arguments = program.split()
        words = [str(self.prefix / "bin" / name), *arguments]
        if ranks == 1:
            return words
        # The package's programs look for this library in a folder that the package lacks.
        pstream = next(self.prefix.glob("lib/mpich*/libPstream.so"))
        launcher = [str(self.prefix / "bin/mpiexec"), "-n", str(ranks)]
        return [*launcher, "-genv", "LD_PRELOAD", str(pstream), *words, "-parallel"]

    def environment(self) -> dict[str, str]:
        return os.environ | {"WM_PROJECT_DIR": str(self.prefix), "WM_PROJECT": "OpenFOAM"}


@dataclass(frozen=True)
class Solve:
    """A residual line of a log."""

    solver: str
    field: str
    initial: float
    final: float
    iterations: int


def solves_in(log: str, field: str = r"[^,]+") -> list[Solve]:
    line = rf"(\w+):  Solving for ({field}), Initial residual = (\S+), Final residual = (\S+), No "
    return [
        Solve(solver, name, float(initial), float(final), int(iterations))
        for solver, name, initial, final, iterations in re.findall(line + r"Iterations (\d+)", log)
    ]


@dataclass(frozen=True)
class Case:
    foam: OpenFoam
    folder: Path

    @property
    def parts(self) -> list[Path]:
        """A folder for each rank."""
        return sorted(self.folder.glob("processor*")) or [self.folder]

    def run(self, program: str, ranks: int = 1, seconds: float | None = None) -> str:
        """Returns the log."""
        command = self.foam.command(program, ranks)
        if seconds:
            command = ["timeout", "--kill-after=2", f"{seconds:.1f}", *command]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.foam.environment() | {"PWD": str(self.folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise RunError(f"{program} ended with status {done.returncode}:\n{done.stdout[-3000:]}")
        return done.stdout

    def run_application(self, seconds: float | None = None) -> str:
        control = (self.folder / "system/controlDict").read_text()
        return self.run(re.findall(r"application\s+(\w+);", control)[0], len(self.parts), seconds)

    def run_steps(self, steps: int) -> str:
        """Writes the fields after the last step, for written_fields()."""
        self.add(
            "system/controlDict",
            f"stopAt nextWrite; writeControl timeStep; writeInterval {steps}; adjustTimeStep no;"
            "writeFormat ascii; writePrecision 12; writeCompression off;",
        )
        return self.run_application()

    def written_fields(self) -> dict[str, list[float]]:
        """The cells' values in each field of the latest time, from all ranks."""
        fields: dict[str, list[float]] = {}
        for part in self.parts:
            last = max(part.glob("[0-9]*"), key=lambda time: float(time.name))
            for path in filter(Path.is_file, last.rglob("*")):
                text = path.read_text(errors="replace")
                if found := re.search(r"(?s)internalField +nonuniform[^(]*(.*?);", text):
                    values = map(float, re.sub("[()]", " ", found[1]).split())
                    fields.setdefault(str(path.relative_to(last)), []).extend(values)
        return fields

    def add(self, file: str, entries: str) -> None:
        """OpenFOAM merges later entries into earlier ones."""
        with (self.folder / file).open("a") as text:
            text.write(f"\n{entries}\n")

    def replace(self, files: str, pattern: str, new: str) -> None:
        for path in self.folder.glob(files):
            path.write_text(re.sub(pattern, new, path.read_text()))

    def copy(self, folder: Path) -> "Case":
        """The meshes are large and are only read, so the copy links to them."""

        def link_or_copy(source: str, target: str) -> None:
            if "polyMesh" in Path(source).parts:
                Path(target).symlink_to(Path(source).resolve())
            else:
                shutil.copy(source, target)

        shutil.copytree(self.folder, folder, copy_function=link_or_copy)
        return Case(self.foam, folder)

    def load_adapter(self) -> None:
        """Joins the case's list of libraries, since a second list would replace the first."""
        control = (self.folder / "system/controlDict").read_text()
        adapter, start_of_list = f'"{self.foam.adapter}"', r"(?m)^libs\s*\("
        if not re.search(start_of_list, control):
            self.add("system/controlDict", f"libs ({adapter});")
        elif adapter not in control:
            self.replace("system/controlDict", start_of_list, f"libs ({adapter} ")

    def use_krait_for_all(self) -> None:
        self.replace("system/**/f[av]Solution", r"\bsolver\s+\w+;", "solver krait;")
        self.load_adapter()

    def set_solver(self, field: str, entries: str) -> None:
        """For the field and its final corrector. Their other entries stay."""
        self.add(
            "system/fvSolution", f"solvers {{ {field} {{{entries}}} {field}Final {{{entries}}} }}"
        )
        if "krait" in entries:
            self.load_adapter()

    def decompose(self, ranks: int, method: str = "method scotch;") -> None:
        if ranks > 1:
            self.write("system/decomposeParDict", f"numberOfSubdomains {ranks}; {method}")
            self.run("decomposePar")

    def write(self, file: str, entries: str, kind: str = "dictionary") -> None:
        path = self.folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        header = f"FoamFile {{ version 2.0; format ascii; class {kind}; object {path.name}; }}"
        path.write_text(f"{header}\n{entries}\n")


def tutorial(foam: OpenFoam, name: str, folder: Path) -> Case:
    """A copy of a tutorial, with its first fields in place and without its function objects."""
    shutil.copytree(foam.prefix / "tutorials" / name, folder)
    if (folder / "0.orig").exists():
        (folder / "0.orig").rename(folder / "0")
    case = Case(foam, folder)
    case.replace("system/controlDict", r"(?s)\nfunctions\b.*", "\n")
    return case
