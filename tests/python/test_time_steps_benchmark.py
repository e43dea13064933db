"""benchmarks/krait_bench/steps, on tiny sizes."""

import math
import os
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from conftest import EX19
from krait_bench import petsc_binary
from krait_bench.runner import ROOT, RunError, Runner
from krait_bench.steps import flow, tables
from krait_bench.steps.arrays import to_host
from krait_bench.steps.libraries.krait import AUTO, Krait, KraitFromHost
from krait_bench.steps.libraries.library import NEVER, Setting
from krait_bench.steps.replay import Record, Replay
from krait_bench.steps.search import Search
from krait_bench.steps.sequences.catalogue import load, prepare
from krait_bench.steps.sequences.heat import SIDE, WALL_LOSS
from krait_bench.steps.sequences.topology import VOLUME_FRACTION, cube_stiffness
from krait_bench.steps.worker import TOO_SLOW, Worker

BUILD = EX19.parents[1]
LIBRARY = BUILD / "src/libkrait.so"
NAMES = ["front-5", "heat-6", "topology-4"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequences")
    prepare(NAMES, folder, LIBRARY)
    return folder


def system_at(sequence, number):
    step, pattern = sequence.at(number), sequence.pattern
    matrix = sp.csr_matrix(tuple(map(to_host, (step.values, pattern.columns, pattern.offsets))))
    return matrix, to_host(step.b)


def test_the_table_has_a_time_for_krait_and_none_for_absent_peers(cache):
    table = tables.beside_peers(Runner(BUILD, 1, None, cache, sequences=["front-5"]))
    [[name, rows, auto, without_guess, fixed, ratio, *peers, _]] = table.rows
    assert (name, rows, peers) == ("`front-5`", 250, [None] * 3)
    assert ratio == pytest.approx(auto / fixed)
    assert without_guess > 0


def test_each_heat_step_starts_from_the_solution_of_the_last(cache):
    heat = load("heat-6", cache)
    assert float(heat.wall_loss.sum()) == pytest.approx(WALL_LOSS * 6 * SIDE**2)
    matrix, b = system_at(heat, 150)
    assert to_host(heat.at(151).guess) == pytest.approx(spsolve(matrix, b), rel=1e-3, abs=1e-2)
    assert (system_at(heat, 0)[0].diagonal() > matrix.diagonal()).any()


def test_the_cube_has_the_strain_energy_of_a_uniform_stretch():
    x = np.indices((2, 2, 2)).reshape(3, -1).T * [1, -0.3, -0.3]  # a stress of 1 along x alone
    assert x.ravel() @ cube_stiffness() @ x.ravel() == pytest.approx(1)
    assert np.linalg.matrix_rank(cube_stiffness()) == 24 - 6


def test_the_optimisation_stiffens_the_cantilever_and_keeps_its_volume(cache):
    topology = load("topology-4", cache)
    first, last = (b @ spsolve(a, b) for a, b in (system_at(topology, n) for n in (0, 40)))
    assert last < 0.5 * first
    assert float(topology.densities[-1].mean()) == pytest.approx(VOLUME_FRACTION)


class Faulty(Krait):
    """A peer whose setting says how it goes wrong at step 2."""

    def options(self):
        return f"{AUTO} -ksp_rtol {self.sequence.rtol}"

    def solve(self, number):
        iterations = super().solve(number)
        fault = self.setting.solver if number == 2 else ""
        if fault == "crash":
            os._exit(1)
        if fault == "hang":
            time.sleep(100)
        if fault == "lie":
            self.x *= 1.5
        return iterations


def test_a_crash_a_hang_or_a_wrong_answer_costs_one_replay(cache, monkeypatch):
    path = os.pathsep.join(str(ROOT / folder) for folder in ("benchmarks", "tests/python", "tools"))
    with closing(Worker(Faulty, LIBRARY, cache, {"PYTHONPATH": path})) as worker:
        for fault, solves, failure in [
            ("crash", 2, "the process crashed"),
            ("lie", 3, "a residual of 5.0e-01 at step 2"),
            ("none", 5, ""),
        ]:
            replay = worker.replay("front-5", Setting(fault), [math.inf] * 5)
            assert (len(replay.records), replay.failure) == (solves, failure)
        assert worker.replay("front-5", Setting("none"), [0.0] * 5).failure == TOO_SLOW
        monkeypatch.setattr("krait_bench.steps.worker.STEP_PATIENCE", 1)
        replay = worker.replay("front-5", Setting("hang"), [math.inf] * 5)
        assert replay.failure == "no answer in 1 s"


def test_host_arrays_give_the_same_iterations(cache):
    counts = []
    for kind in (Krait, KraitFromHost):
        with closing(Worker(kind, LIBRARY, cache)) as worker:
            replay = worker.replay(
                "heat-6", Setting("-ksp_type cg -pc_type jacobi"), [math.inf] * 6
            )
            assert not replay.failure
            counts.append([record.iterations for record in replay.records])
    assert counts[0] == counts[1]


class Model:
    """Stands in for a worker. A solve costs more with each step since the last set-up."""

    def __init__(self, **costs):
        self.costs, self.solves = costs, dict.fromkeys(costs, 0)

    def replay(self, name, setting, limits):
        set_up, solve, ageing = self.costs[setting.solver]
        replay = Replay(setting)
        for number, limit in enumerate(limits):
            age = number % setting.interval
            replay.records.append(Record(solve + (ageing * age if age else set_up), 1, 0, True))
            self.solves[setting.solver] += 1
            if replay.seconds > limit:
                replay.failure = TOO_SLOW
                break
        return replay


def test_the_search_finds_the_best_pair_and_soon_drops_a_slow_solver():
    model = Model(slow=(0, 1, 0), light=(0.001, 0.03, 0), heavy=(0.1, 0.005, 0.001))
    best = Search(model, "model", 100).best_pair(model.costs, [5, NEVER, 1, 20])
    assert best.setting == Setting("heavy", 20)
    assert best.milliseconds_a_step == pytest.approx(5 + (100 + sum(range(20))) / 20)
    assert model.solves["slow"] <= 4


def test_flows_files_become_a_recording_in_the_order_of_time():
    matrix = sp.coo_matrix([[2.0, 1], [0.5, 3]])
    for day in (10, 9):
        stem = f"prob_0_time_{day:015}__nit_0_"
        for kind, item in [("matrix", day * matrix), ("rhs", np.full((2, 1), 1.0 * day))]:
            with Path(f"{stem}{kind}_istl_0.mm").open("wb") as file:
                scipy.io.mmwrite(file, item, comment=" ISTL_STRUCT blocked 2 2")
    flow.convert(Path(), Path("recording"))
    recording = load("recording:1e-3", Path())
    assert (recording.steps, recording.rtol, recording.pattern.block_size) == (1, 1e-3, 2)
    assert not recording.is_definite
    found, b = system_at(recording, 1)
    assert (found.toarray() == 10 * matrix.toarray()).all()
    assert list(b) == [10, 10]

    with Path("recording/step2.bin").open("wb") as file:
        petsc_binary.write(file, sp.identity(2, format="csr"))
        petsc_binary.write(file, b)
    with pytest.raises(RunError, match=r"step2\.bin does not have the pattern of step0\.bin"):
        load("recording", Path())


def test_the_tiny_solve_is_checked_and_timed():
    table = tables.tiny_solve(Runner(BUILD, 1, None), solves=3)
    assert [isinstance(microseconds, float) for *_, microseconds in table.rows] == [True, True]
