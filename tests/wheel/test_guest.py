"""Krait in someone else's process: at its exit, after a fork, and under its garbage collector."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg as spla

import krait
from conftest import poisson, residual

PRELUDE = """
import multiprocessing, os, threading, time
import numpy as np
import krait
from conftest import poisson, residual
"""


def run(script, **variables):
    """The output of a script that must end well. The time limit only ends one that hangs."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        ["timeout", "60", sys.executable, "-c", PRELUDE + script],  # which ends its children too
        env=os.environ | {"PYTHONPATH": path} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


AT_EXIT = """
def endless(**settings):
    solver = krait.Solver(poisson(30), ksp_type="richardson", ksp_richardson_scale=1e-9,
                          ksp_max_it=10**9, **settings)
    started.release()
    solver.solve(np.ones(900))

def many_short():
    A = poisson(20)  # not in the loop: it calls np.unique, which aborts if Python ends the thread
    started.release()
    while True:
        krait.solve(A, np.ones(400), pc_type="lu")

class SlowToEnd:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # so that each thread asks for the GIL while the interpreter ends

started, slow = threading.Semaphore(0), SlowToEnd()
for work in [
    many_short,
    lambda: endless(pc_type="none"),
    lambda: endless(M=lambda r: r),
    lambda: endless(pc_type="none", monitor=lambda *step: time.sleep(0.01)),
    lambda: endless(pc_type="none", monitor=lambda *step: time.sleep(1000)),
]:
    threading.Thread(target=work, daemon=True).start()
    started.acquire()
time.sleep(0.1)
print(threading.active_count())
"""


def test_exit_while_daemon_threads_solve():
    assert run(AT_EXIT) == "6\n"


IN_A_POOL = """
A, b = poisson(200), np.ones(40_000)
kept = krait.Solver(A, device=DEVICE)

def solve(is_kept):
    try:
        x = kept.solve(b) if is_kept else krait.solve(A, b, device=DEVICE)
    except RuntimeError as error:
        return str(error)
    return "solved" if residual(A, x, b) < 1e-6 else "wrong"

assert [solve(True), solve(False)] == ["solved"] * 2
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(solve, [True, False]), sep="\\n")
"""


def test_a_forked_pool_solves_on_the_cpu():
    assert run('DEVICE = "cpu"' + IN_A_POOL, OMP_NUM_THREADS="2") == "solved\nsolved\n"


def test_a_forked_pool_names_spawn_after_the_gpu_was_opened():
    if not krait.Solver(poisson(2)).uses_gpu:
        pytest.skip("there is no GPU")
    lines = run('DEVICE = "cuda"' + IN_A_POOL).splitlines()
    assert ["spawn" in line for line in lines] == [True, True], lines


DURING_A_SOLVE = """
A, b, inside = poisson(5), np.ones(25), threading.Event()
busy = krait.Solver(A, device="cpu", pc_type="none")
busy.monitor = lambda *step: (inside.set(), time.sleep(1000))
idle = krait.Solver(A, device="cpu")
threading.Thread(target=busy.solve, args=[b], daemon=True).start()
inside.wait()
if os.fork() == 0:
    with np.testing.assert_raises_regex(RuntimeError, "when the process forked"):
        busy.solve(b)
    print(residual(A, idle.solve(b), b) < 1e-12)
else:
    assert os.wait()[1] == 0
"""


def test_a_fork_while_another_thread_solves():
    assert run(DURING_A_SOLVE) == "True\n"


@pytest.mark.parametrize("role", ["A", "M", "monitor"])
@pytest.mark.parametrize("fails", [False, True])
def test_an_object_that_gives_its_own_method_is_collected(role, fails):
    A, b = poisson(5), np.ones(25)

    class Model:
        def __init__(self):
            operator = spla.LinearOperator(A.shape, self.product, dtype=float)
            given = {"A": operator, "M": self.product, "monitor": self.step}[role]
            self.solver = krait.Solver(**{"A": A, "ksp_type": "gmres", role: given})

        def step(self, *step):
            if fails:
                raise ZeroDivisionError

        def product(self, x):
            self.step()
            return A @ x

    model = Model()
    gc.collect()
    if fails:
        with pytest.raises(ZeroDivisionError):
            model.solver.solve(b)
    else:
        assert residual(A, model.solver.solve(b), b) < 1e-6
    watched = weakref.ref(model)
    del model
    gc.collect()
    assert watched() is None
