"""The tables finite-element-times and peers, on tiny sizes."""

import json
import math
import os
import re
from contextlib import closing
from ctypes import CDLL, RTLD_GLOBAL, byref, c_int
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest

from conftest import EX19
from finite_elements import SYSTEMS
from krait_bench import __main__ as program
from krait_bench import auto_targets, solve_times
from krait_bench.runner import ROOT, RunError, Runner
from krait_bench.solve_times import Contestant, loaded
from krait_bench.steps.arrays import HAS_GPU
from krait_bench.steps.libraries.hypre import Hypre
from krait_bench.steps.libraries.krait import AUTO, Krait
from krait_bench.steps.libraries.library import Outline, Setting
from krait_bench.steps.replay import Record, Replay, records
from krait_bench.steps.sequences.single import load_system
from krait_bench.steps.worker import Worker

BUILD = EX19.parents[1]
DEBIANS_HYPRE = next(Path("/usr/lib").glob("*/libHYPRE.so"), None)


def write(name, size, folder=None):
    system = SYSTEMS[name](size, np.random.default_rng(0))
    system.save(Path(folder or name))
    return system


class DebiansHypre(Hypre):
    """An older release, for the CPU and with Open MPI."""

    def __init__(self, path):
        mpi = CDLL(find_library("mpi"), RTLD_GLOBAL)
        mpi.MPI_Init(None, None)
        self.communicator = byref(c_int.in_dll(mpi, "ompi_mpi_comm_world"))
        super().__init__(path)

    def function(self, name):
        return super().function("Init" if name == "Initialize" else name)


@pytest.mark.skipif(HAS_GPU or not DEBIANS_HYPRE, reason="needs Debian's hypre, and host arrays")
def test_hypre_solves_edge_and_face_elements_in_few_iterations():
    path = os.pathsep.join(str(ROOT / folder) for folder in ("benchmarks", "tests/python", "tools"))
    environment = {"PYTHONPATH": path, "OMPI_MCA_ess_singleton_isolated": "1"}
    with closing(Worker(DebiansHypre, DEBIANS_HYPRE, Path(), environment, load_system)) as worker:
        for name, kind in [("maxwell", "ams"), ("grad_div", "ads"), ("poisson_p3", "l1|cheb")]:
            write(name, 5)
            best = loaded(worker, name).by_best_setting(1e-8)
            assert re.match(kind, best.label)
            assert best.iterations < 50  # Jacobi needs over 100 on the first two
        write("darcy", 2)
        assert all(s.startswith("l1-jacobi") for s in loaded(worker, "darcy").outline.solvers)
        write("helmholtz", 2)
        assert loaded(worker, "helmholtz") is None


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("grad_div", 5, "-ksp_type cg -pc_type ads"),
        ("eddy_harmonic", 6, "-ksp_type fgmres -pc_type ams"),
        ("bracket", 2, "-ksp_type cg -pc_type gamg"),
        ("helmholtz", 3, "-ksp_type fgmres -pc_type lu"),
        ("stabilised_2d", 8, "-ksp_type fgmres -pc_type fieldsplit"),
        ("biot", 6, f"{AUTO} -pc_auto_direct off"),
    ],
)
def test_krait_takes_the_iterations_of_krait_solve_with_all_files(name, size, options):
    write(name, size)
    with closing(Krait(BUILD / "src/libkrait.so")) as krait:
        [record] = records(krait, load_system(name, Path()), Setting(options))
        command = f"{auto_targets.command_with_all(Path(name))} {krait.options()}"
    assert record.is_solved
    assert record.iterations == Runner(BUILD, 1, None).once(command).counts[-1] > 1


class Model:
    """Stands in for a worker. A solver's costs are seconds an iteration, and iterations."""

    def __init__(self, costs):
        self.costs, self.asked = costs, []

    def replay(self, name, setting, limits, patience):
        self.asked.append((setting.solver, setting.most_iterations))
        if not self.costs[setting.solver]:
            return Replay(setting, failure="the process crashed")
        seconds, needed = self.costs[setting.solver]
        iterations = min(needed, setting.most_iterations)
        residual = 1e-9 ** (iterations / needed)
        return Replay(setting, [Record(seconds * iterations, iterations, residual, True)])

    def search(self):
        return Contestant(self, "model", Outline(1, 1, list(self.costs))).by_best_setting(3e-8)


def test_the_search_tries_the_leaders_neighbours_first_and_cuts_slow_settings_short():
    model = Model({"a 0": (0.01, 40), "b 1": (0.001, 900), "a 1": (0.01, 20)})
    assert model.search().label == "a 1"
    assert model.asked == [("a 0", 2), ("a 0", 1000), ("a 1", 120), ("b 1", 60), ("a 1", 60)]


def test_the_search_ends_after_two_hopeless_settings():
    model = Model({"crashes": None, "stalls": (0.001, math.inf), "third": (0.001, 10)})
    assert model.search() is None
    assert model.asked == [("crashes", 2), ("stalls", 1000)]


def test_each_row_is_saved_and_a_damaged_system_costs_only_its_own():
    """Small systems stand in the folders that the table looks for."""
    rows = len(write("maxwell", 4, "maxwell-52-seed3").rhs)
    Path("simp-55-seed3").mkdir()
    Path("simp-55-seed3/system.bin").write_text("damaged")
    runner = Runner(BUILD, 1, None, Path(), only=["maxwell", "simp-55"], seed=3)
    saved = []
    runner.save = lambda table: saved.append(len(table.rows))

    solved, damaged = solve_times.finite_elements(runner).rows
    assert saved == [1, 2]
    assert solved[:2] == ["`maxwell` 52", rows]
    assert re.fullmatch(r"[\d.]+ \(\d+\)", solved[2])
    assert solved[3:] == [None, None, None, "none / none", 0.1]
    assert damaged[1:3] == [None, None]
    with pytest.raises(RunError, match="--only names none of its systems"):
        solve_times.corpus(runner)


def test_a_solve_that_stops_short_has_no_time(monkeypatch):
    monkeypatch.setattr(solve_times, "CORPUS", {("anisotropy", 60): None})
    monkeypatch.setenv("KRAIT_OPTIONS", "-pc_auto_direct off -ksp_max_it 2")
    words = ["run", "peers", "--build", str(BUILD), "--json", "saved.json"]
    monkeypatch.setattr("sys.argv", words)
    monkeypatch.setattr(program, "publish", lambda *_: None)
    assert program.main() == 0
    [row] = json.loads(Path("saved.json").read_text())["peers"]["rows"]
    assert row[:3] == ["`anisotropy` 60", 59**2, "fails"]
