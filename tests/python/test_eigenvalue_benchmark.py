"""The tables eigenvalues and eigenvalues-cpu, on tiny sizes."""

import math
import os
import re
from contextlib import closing
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import corpus
import finite_elements
from krait_bench.eigenvalues import tables
from krait_bench.eigenvalues.hypre import HypreLobpcg
from krait_bench.eigenvalues.krait import KraitEigen
from krait_bench.eigenvalues.problem import PAIRS, load_problem
from krait_bench.eigenvalues.scipy import Scipy
from krait_bench.eigenvalues.search import Contestant
from krait_bench.eigenvalues.slepc import Slepc
from krait_bench.eigenvalues.worker import Trial, Worker
from krait_bench.runner import ROOT, RunError, Runner
from krait_bench.steps.arrays import xp
from krait_bench.steps.process import ONE_CPU_THREAD
from test_solve_times import BUILD, DEBIANS_HYPRE, DebiansHypre

SIZES = {"bracket": 2, "poisson_p2": 5, "graph": 300}
ENVIRONMENT = ONE_CPU_THREAD | {
    "PYTHONPATH": os.pathsep.join(str(ROOT / f) for f in ("benchmarks", "tests/python", "tools")),
    "OMPI_MCA_ess_singleton_isolated": "1",
}


class DebiansLobpcg(HypreLobpcg):
    driver = DebiansHypre


class Faulty(Scipy):
    def solve(self, tolerance, most_iterations):
        if self.setting == "crash":
            os.abort()
        while self.setting == "hang":
            pass
        return super().solve(tolerance, most_iterations)


@pytest.fixture(scope="module")
def systems(tmp_path_factory):
    """Their folder, and LAPACK's values and vectors for each. The graph's start with 0."""
    parent, spectra = tmp_path_factory.mktemp("systems"), {}
    for name, size in SIZES.items():
        system = (corpus.SYSTEMS | finite_elements.SYSTEMS)[name](size, np.random.default_rng(0))
        system.save(parent / f"{name}-{size}")
        mass = system.extras["mass.bin"].toarray() if system.extras else None
        spectra[name] = scipy.linalg.eigh(system.matrix.toarray(), mass, subset_by_index=(0, 20))
    return parent, spectra


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (KraitEigen, BUILD / "src/libkrait.so"),
        (DebiansLobpcg, DEBIANS_HYPRE),
        (Slepc, find_library("slepc_real")),
        (Scipy, "."),
    ],
)
def test_each_library_finds_the_values_of_lapack(systems, kind, path):
    if not path:
        pytest.skip("the library is not installed")
    parent, spectra = systems
    with closing(Worker(kind, Path(path), parent, ENVIRONMENT)) as worker:
        for name, size in SIZES.items():
            expected = list(spectra[name][0][int(name == "graph") :][: PAIRS[name]])
            contestant, _ = tables.loaded(worker, f"{name}-{size}")
            trial = contestant.right_trial(contestant.settings[0], expected, 60, 1e5)
            assert trial.values == pytest.approx(expected, rel=1e-6, abs=0)


def test_an_answer_fails_with_a_wrong_missing_repeated_or_constant_mode(systems):
    parent, spectra = systems
    bracket, graph = (load_problem(name, parent) for name in ("bracket-2", "graph-300"))

    def error(problem, chosen, factor=1):
        values, vectors = spectra[problem.name]
        return problem.error(list(factor * values[chosen]), xp.asarray(vectors.T[chosen]))

    assert error(bracket, [*range(10)]) < 1e-12
    assert error(graph, [1]) < 1e-12
    assert 1e-8 < error(bracket, [*range(10)], factor=1.01) < 1
    assert error(bracket, [*range(9)]) == math.inf
    assert error(bracket, [0, *range(9)]) == math.inf
    assert error(graph, [0]) == math.inf


def test_a_hang_or_a_crash_costs_one_trial(systems):
    with closing(Worker(Faulty, Path(), systems[0], ENVIRONMENT)) as worker:
        assert worker.trial("poisson_p2-5", "hang", 1, 0.05).is_cut_short
        with pytest.raises(RunError, match="crashed"):
            worker.trial("poisson_p2-5", "crash", 1, 60)
        assert worker.trial("poisson_p2-5", "eigsh", 1, 60).error < 1e-8


class Model:
    """Stands in for a worker. Each setting has its seconds, and the value that it converges to."""

    def __init__(self, **settings):
        self.settings, self.asked = settings, []

    def trial(self, name, setting, tightening, limit):
        self.asked.append((setting, tightening, limit))
        seconds, value = self.settings[setting]
        if seconds > limit:
            return Trial(setting, limit, is_cut_short=True)
        return Trial(setting, seconds, values=[value + 1e-3 / tightening**2], error=1e-9)


def test_the_search_tightens_until_six_digits_agree_and_cuts_slower_settings_short():
    model = Model(right=(1.5, 1.0), slow=(3.0, 1.0), higher_mode=(0.1, 1.2))
    best = Contestant(model, "model", list(model.settings)).by_best_setting([1.0], 15)
    assert (best.setting, best.is_cut_short) == ("right", False)
    assert 1e-7 < best.values[0] - 1 < 1e-6
    assert [asked for asked in model.asked if asked[0] == "slow"] == [("slow", 1, 1.5)]


def test_the_digits_show_a_mode_that_only_a_slower_peer_found():
    ours, same, lower = (Trial("", 1, values=[1, v], error=0) for v in (2, 2 + 1e-7, 1.5))
    assert tables.digits_in_common(ours, [same]) == 7
    assert tables.digits_in_common(ours, [same, lower]) == 0


def test_each_row_is_saved(systems, monkeypatch):
    monkeypatch.setattr(tables, "MIDDLE", list(SIZES.items()))
    monkeypatch.setattr(tables, "find_library", lambda _: None)
    runner = Runner(BUILD, 1, None, systems[0], only=["poisson_p2", "graph"])
    saved = []
    runner.save = lambda table: saved.append(len(table.rows))
    table = tables.on_cpu(runner)
    assert saved == [1, 2]
    row = dict(zip(table.columns, table.rows[0], strict=True))
    assert (row["System"], row["Pairs"], row["Rows"]) == ("`poisson_p2` 5", 20, 9**3)
    assert re.match(r"[\d.]+", row["Krait, s"])
    assert row["SLEPc, s"] is None
    assert row["Digits"] >= 6
