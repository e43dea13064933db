import gc
import pickle
import signal
import threading
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as spla

import krait
import krait.scipy
from conftest import library_named, poisson, residual


def test_solve_chooses_for_itself(rng):
    for A in (poisson(70), poisson(70, wind=30), poisson(70) - 0.5 * sp.eye_array(4900)):
        b = rng.standard_normal(4900)
        assert residual(A, krait.solve(A, b), b) < 2e-8


def test_least_squares(rng):
    A, b = sp.random_array((60, 20), density=0.3, rng=rng), rng.standard_normal(60)
    np.testing.assert_allclose(krait.solve(A, b), np.linalg.lstsq(A.toarray(), b)[0], atol=1e-6)


def test_a_failure_carries_its_result():
    A, b = poisson(30), np.ones(900)
    with pytest.raises(krait.ConvergenceError, match="DIVERGED_ITS after 3") as caught:
        krait.solve(A, b, pc_type="none", ksp_max_it=3)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.result.true_residual_norm == pytest.approx(np.linalg.norm(b - A @ error.x))
    assert not error.result.converged
    with pytest.raises(np.linalg.LinAlgError, match="zero pivot"):
        krait.Solver(sp.csr_array([[0.0, 1], [1, 0]]), pc_type="ilu")


def test_history_description_and_profile():
    seen = []
    solver = krait.Solver(
        poisson(40),
        ksp_type="cg",
        pc_type="gamg",
        profile=True,
        monitor=lambda *step: seen.append(step),
    )
    solver.solve(np.ones(1600))
    result = solver.result
    assert seen == list(enumerate(result.history))
    assert len(result.history) == result.iterations + 1
    assert result.history[-1] < 1e-8 * result.history[0]
    assert solver.describe()["pc"]["type"] == "gamg"
    events = {
        event["name"]: event for stage in solver.profile()["stages"] for event in stage["events"]
    }
    assert events["KSPSolve"]["count"]["max"] == 1


def test_a_description_is_dicts_and_lists():
    A = poisson(30)
    solver = krait.Solver(
        A, ksp_type="cg", ksp_rtol=1e-7, pc_type="gamg", pc_mg_levels=2, mg_levels_pc_type="sor"
    )
    ksp, pc = solver.describe().values()
    assert (ksp["type"], ksp["rtol"]) == ("cg", 1e-7)
    assert ksp["uses_guess"] is False
    coarse, fine = pc["level"]
    assert (coarse["number"], coarse["prefix"], coarse["pc"]["type"]) == (0, "mg_coarse_", "lu")
    assert (fine["number"], fine["prefix"], fine["pc"]["type"]) == (1, "mg_levels_1_", "sor")
    assert (fine["rows"], fine["nonzeros"]) == (900, A.nnz)
    assert pc["operator_complexity"] == pytest.approx(1 + coarse["nonzeros"] / A.nnz)
    assert f"level 1: rows=900, nonzeros={A.nnz}" in solver.description()


def test_a_description_has_the_automatic_choice_and_what_it_gave_up():
    solver = krait.Solver(poisson(50) - 0.3 * sp.eye_array(2500))
    before = solver.describe()["pc"]["auto"]
    assert before["type"] == "gamg"
    assert "given_up" not in before
    solver.solve(np.ones(2500))
    pc = solver.describe()["pc"]
    assert pc["type"] == pc["auto"]["type"] == "cholesky"
    assert {attempt["type"] for attempt in pc["auto"]["given_up"]} == {"gamg"}
    assert "-pc_type cholesky" in pc["auto"]["options"]


def test_new_values_guesses_and_transposes(library, rng):
    A, b = poisson(12, wind=1), rng.standard_normal(144)
    solver = krait.Solver(library.matrix(A), pc_type="ilu", ksp_rtol=1e-11)
    for values, factor in [(library.matrix(2 * A), 2), (library.array(3 * A.data), 3), (4 * A, 4)]:
        solver.set_values(values)
        x = solver.solve(library.array(b))
        assert residual(factor * A, library.back(x), b) < 1e-9
    solver.solve(library.array(b), x)
    assert solver.result.iterations == 0
    assert residual(4 * A.T, solver.solve(b, transpose=True), b) < 1e-9
    with pytest.raises(ValueError, match="new Solver"):
        solver.set_values(A + sp.eye_array(144, k=5))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_bare_values_are_in_the_order_of_the_matrix(layout, rng):
    A, b = poisson(4, wind=3), rng.standard_normal(16)
    A = A.tobsr((2, 2)) if layout == "bsr" else A.asformat(layout)
    solver = krait.Solver(A, ksp_type="gmres", pc_type="auto", ksp_max_it=1e3)
    solver.set_values(2 * A.data)
    assert residual(2 * A, solver.solve(b), b) < 1e-7
    assert residual(A, solver.solve_batch(A.data.reshape(1, -1), b[None])[0][0], b) < 1e-7


def test_what_bare_values_and_batches_refuse():
    with pytest.raises(TypeError, match="CSR"):
        krait.Solver(poisson(2).todok()).set_values(np.ones(12))
    with pytest.raises(ValueError, match="square"):
        krait.Solver(sp.csr_array(np.ones((3, 1)))).solve_batch(np.ones((1, 3)), np.ones((1, 3)))


def test_a_new_matrix_to_precondition_from(rng):
    A, B = poisson(9), poisson(9, wind=5)
    solver = krait.Solver(A, pmat=A, pc_type="lu")
    solver.set_values(B, pmat=B)
    solver.solve(rng.standard_normal(81))
    assert solver.result.iterations == 1


def test_a_column_of_nan_leaves_a_direct_solve_of_the_others_alone():
    A, b = sp.csc_array([[4.0, 1], [3, 5]]), np.array([[5, np.nan], [8, 1]])
    for x in (krait.scipy.spsolve(A, b), krait.scipy.splu(A).solve(b)):
        np.testing.assert_allclose(x, [[1, np.nan], [1, np.nan]])


def test_one_solver_after_another_may_name_its_device():
    for _ in range(2):
        assert not krait.Solver(poisson(2), device="cpu").uses_gpu


def test_several_right_hand_sides(library, rng):
    A, b = poisson(20), rng.standard_normal((400, 19))
    solver = krait.Solver(A, ksp_type="cg", pc_type="gamg")
    assert residual(A, library.back(solver.solve(library.array(b))), b) < 1e-7
    assert [result.converged for result in solver.results] == [True] * 19
    b[0, 4] = np.nan
    with pytest.raises(krait.ConvergenceError, match="right-hand side 4"):
        solver.solve(b)


@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_batches(library, layout, rng):
    A = poisson(3, wind=1).tocsc().asformat(layout)
    scales, b = rng.uniform(1, 2, (50, 1)), rng.standard_normal((50, 9))
    scales[7] = 0
    solver = krait.Solver(A, ksp_type="gmres")
    given = library.array(scales * A.data), library.array(b)
    x, result = solver.solve_batch(*given, check=False)
    assert np.flatnonzero(~result.converged).tolist() == [7]
    np.testing.assert_allclose(
        np.delete(scales * (A @ library.back(x).T).T - b, 7, axis=0), 0, atol=1e-7
    )
    with pytest.raises(krait.ConvergenceError, match="system 7"):
        solver.solve_batch(*given)


def test_null_spaces_and_fields(rng):
    A = poisson(20) - sp.diags_array(poisson(20).sum(axis=1))
    b = A @ rng.standard_normal(400)
    x = krait.solve(
        A,
        b,
        null_space=np.ones(400),
        near_null_space=np.ones((400, 1)),
        ksp_type="cg",
        pc_type="gamg",
    )
    assert residual(A, x, b) < 1e-7
    assert abs(x.mean()) < 1e-12
    with pytest.warns(krait.KraitWarning, match="null space"):
        krait.solve(A, b + 1, null_space=np.ones(400))

    solver = krait.Solver(
        poisson(4), pc_type="fieldsplit", fields={"left": range(6)}, fieldsplit_left_pc_type="lu"
    )
    left = solver.describe()["pc"]["split"][0]
    assert (left["name"], left["rows"], left["pc"]["type"]) == ("fieldsplit_left", 6, "lu")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ksp_rtoll": 1e-3}, "did you mean ksp_rtol"),
        ({"rtol": 1e-3}, "did you mean ksp_rtol"),
        ({"pc_typ": "jacobi"}, "did you mean pc_type"),
        ({"pc_type": "jacobbi"}, "jacobi"),
        ({"pc_type": "gamg", "pc_gamg_treshold": 0.1}, "did you mean pc_gamg_threshold"),
        ({"colour": "red"}, "no option colour"),
        ({"pc_type": "none -ksp_max_it 0"}, "pc_type"),
    ],
)
def test_a_bad_option_is_an_error(options, words):
    with pytest.raises(ValueError, match=words):
        krait.Solver(poisson(4), **options)


def test_operators_and_preconditioners_in_python(library, rng):
    A, b = poisson(10, wind=1), rng.standard_normal(100)
    exact = spla.splu(A.tocsc())
    solver = krait.Solver(
        spla.aslinearoperator(A), M=lambda r: library.array(exact.solve(library.back(r)))
    )
    assert residual(A, library.back(solver.solve(library.array(b))), b) < 1e-12
    assert solver.result.iterations == 1
    assert residual(A.T, krait.Solver(spla.aslinearoperator(A)).solve(b, transpose=True), b) < 2e-8
    assert residual(A, krait.solve(spla.aslinearoperator(A), b, pmat=A), b) < 2e-8


def test_an_exception_in_a_callback_comes_through():
    def fail_once(r):
        if not calls:
            calls.append(r)
            raise ZeroDivisionError
        return r

    calls = []
    solver = krait.Solver(poisson(5), M=fail_once)
    with pytest.raises(ZeroDivisionError):
        solver.solve(np.ones(25))
    assert residual(poisson(5), solver.solve(np.ones(25)), np.ones(25)) < 1e-7
    with pytest.raises(ValueError, match="must return 25"):
        krait.solve(poisson(5), np.ones(25), M=lambda r: r[1:])


def test_a_preconditioner_for_scipy():
    A, steps = poisson(60), []
    _, info = spla.cg(A, np.ones(3600), M=krait.preconditioner(A), rtol=1e-8, callback=steps.append)
    assert info == 0
    assert len(steps) < 20
    assert spla.bicg(A, np.ones(3600), M=krait.preconditioner(A, "ilu"))[1] == 0


def test_a_preconditioner_for_cupy():
    library = library_named("cupy")
    from cupyx.scipy.sparse import linalg

    A, b = library.matrix(poisson(60)), library.array(np.ones(3600))
    _, info = linalg.cg(A, b, M=krait.preconditioner(A), maxiter=20)
    assert info == 0
    assert residual(poisson(60), krait.solve(linalg.aslinearoperator(A), b).get(), b.get()) < 2e-8


@pytest.mark.parametrize("columns", [1, 16])
def test_other_threads_run_and_ctrl_c_stops_a_solve(columns):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    solver = krait.Solver(
        poisson(300),
        ksp_type="richardson" if columns == 1 else "cg",
        pc_type="jacobi",
        ksp_rtol=0,
        ksp_atol=0,
        ksp_max_it=10**9,
    )
    threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve(np.ones((90_000, columns)))


def test_threads_may_share_a_solver(rng):
    A, b = poisson(30), rng.standard_normal((8, 900))
    solver, solved = krait.Solver(A, pc_type="ilu"), {}
    threads = [
        threading.Thread(target=lambda k=k: solved.update({k: solver.solve(b[k])}))
        for k in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert max(residual(A, solved[k], b[k]) for k in range(8)) < 1e-6


def test_a_solver_lets_go_of_its_callbacks():
    def identity(r):
        return r

    watched = weakref.ref(identity)
    krait.solve(poisson(3), np.ones(9), M=identity, monitor=lambda *step, keep=identity: None)
    del identity
    gc.collect()
    krait.free_memory()
    assert watched() is None
