"""The kinds of matrix and vector that go in, and what comes back."""

import numpy as np
import pytest
import scipy.sparse as sp

import krait
from conftest import library_named, poisson, residual


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_each_format_of_scipy(layout, container, rng):
    A, b = poisson(6, wind=1), rng.standard_normal(36)
    assert residual(A, krait.solve(container(A).asformat(layout), b), b) < 1e-12


@pytest.mark.parametrize(
    ("of_a", "of_b", "of_x"),
    [
        ("f", "f", "f"),
        ("f", "d", "d"),
        ("F", "f", "F"),
        ("d", "D", "D"),
        ("i", "l", "d"),
        ("g", "e", "d"),
        ("d", "?", "d"),
    ],
)
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_each_scalar_and_index(of_a, of_b, of_x, index):
    A = poisson(5).astype(of_a)
    A.indices, A.indptr = A.indices.astype(index), A.indptr.astype(index)
    b = np.arange(25).astype(of_b)
    x = krait.solve(A, b)
    assert x.dtype == of_x
    assert residual(poisson(5), x, b.astype(complex)) < 1e-5


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dense"])
def test_x_is_of_the_kind_of_b(library, layout, rng):
    A, b = poisson(9, wind=1) * (1 + 1j), rng.standard_normal((81, 7))
    matrix = library.array(A.toarray()) if layout == "dense" else library.matrix(A, layout)
    assert residual(A, library.back(krait.solve(matrix, library.array(b))), b) < 1e-12
    assert residual(A, library.back(krait.solve(A, library.array(b)[:, 2])), b[:, 2]) < 1e-12
    assert residual(A, krait.solve(matrix, b[:, 0]), b[:, 0]) < 1e-12


def test_inputs_stay_as_they_were(rng):
    # Unsorted, with a repeated entry.
    A = sp.csr_array(([1.0, 2, 1, 4], [1, 0, 0, 1], [0, 3, 4]), shape=(2, 2))
    b, x0 = np.array([[5.0, 0], [8, 0]])[:, 0], np.array([7.0, 7.0])
    for array in (A.data, A.indices, A.indptr, b, x0):
        array.flags.writeable = False
    np.testing.assert_allclose(krait.solve(A, b, x0), [1, 2])
    assert (A.indices.tolist(), b.tolist(), x0.tolist()) == ([1, 0, 0, 1], [5, 8], [7, 7])


def test_lists_other_byte_orders_and_no_rows():
    np.testing.assert_allclose(krait.solve([[2, 0], [0, 4]], [2, 2]), [1, 0.5])
    np.testing.assert_allclose(krait.solve(np.eye(2, dtype=">f8"), np.array([1, 2], ">f8")), [1, 2])
    assert krait.solve(np.eye(2), np.empty((2, 0))).shape == (2, 0)
    assert krait.solve(sp.csr_array((0, 0)), np.empty(0)).shape == (0,)


def test_any_array_that_speaks_dlpack(library):
    class Foreign:
        def __init__(self, inner):
            self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__

    x = krait.solve(sp.eye_array(3) * 2, Foreign(library.array([2.0, 4, 6])))
    assert x.tolist() == pytest.approx([1, 2, 3])


def test_a_real_solver_takes_a_complex_b(library, rng):
    A, b = poisson(5), rng.standard_normal(25) + 1j * rng.standard_normal(25)
    solver = krait.Solver(A)
    assert residual(A, library.back(solver.solve(library.array(b))), b) < 1e-12
    with pytest.raises(TypeError, match="dtype=complex"):
        solver.set_values(A * 1j)


@pytest.mark.parametrize("name", ["cupy", "torch-cuda"])
def test_arrays_on_the_gpu_stay_there(name, rng):
    library = library_named(name)
    solver = krait.Solver(
        library.matrix(poisson(60)), ksp_type="cg", pc_type="jacobi", profile=True
    )
    solver.solve(library.array(rng.standard_normal(3600)))
    names = {event["name"] for stage in solver.profile()["stages"] for event in stage["events"]}
    assert "KSPSolve" in names
    assert not [name for name in names if "Copy" in name and "CU" in name]
    with pytest.raises(ValueError, match="on a GPU"):
        krait.solve(poisson(2), library.array(np.ones(4)), device="cpu")


@pytest.mark.parametrize("name", ["cupy", "torch-cuda"])
def test_the_callers_stream_is_followed(name):
    library = library_named(name)
    module = pytest.importorskip(name.split("-")[0])
    solver = krait.Solver(sp.eye_array(1000) * 2, ksp_type="cg", pc_type="none")
    b, busy = library.array(np.zeros(1000)), library.array(np.ones((4096, 4096)))
    module.cuda.synchronize() if name == "torch-cuda" else module.cuda.Device().synchronize()
    with (
        module.cuda.stream(module.cuda.Stream())
        if name == "torch-cuda"
        else module.cuda.Stream(non_blocking=True)
    ):
        for _ in range(10):
            slow = busy @ busy
        b += slow[0, 0]
        assert library.back(solver.solve(b)) == pytest.approx(2048)


@pytest.mark.parametrize(
    ("A", "b", "error", "words"),
    [
        (np.eye(3), np.ones(4), ValueError, r"shape \(3,\)"),
        (np.eye(3), np.ones((3, 2, 2)), ValueError, "b must have"),
        (np.ones(3), np.ones(3), ValueError, "two dimensions"),
        (np.eye(2), np.array(["a", "b"]), TypeError, "numbers"),
        (lambda x: x, np.ones(2), TypeError, "LinearOperator"),
    ],
)
def test_bad_input_is_named(A, b, error, words):
    with pytest.raises(error, match=words):
        krait.solve(A, b)


@pytest.mark.parametrize(("size", "word"), [(1e-50, "small"), (1e50, "large")])
@pytest.mark.parametrize("dtype", ["f", "F"])
def test_single_precision_refuses_what_it_cannot_hold(library, size, word, dtype):
    A, ones = poisson(3), np.ones(9)
    solver = krait.Solver(A, dtype=dtype, ksp_type="gmres")
    good, bad = library.array(ones), library.array(size * ones)
    values = library.array(A.data[None])
    for call in [
        lambda: solver.solve(bad),
        lambda: solver.solve(1j * bad),
        lambda: solver.solve(library.array(np.outer(ones, [1, size]))),
        lambda: solver.solve(good, bad),
        lambda: solver.set_values(size * values[0]),
        lambda: solver.solve_batch(values, bad[None]),
        lambda: solver.solve_batch(size * values, good[None]),
        lambda: solver.aslinearoperator() @ (size * ones),
        lambda: krait.Solver(library.matrix(size * A), dtype=dtype),
        *(
            lambda name=name, given=given: krait.Solver(A, dtype=dtype, **{name: given})
            for name, given in [("M", size * A), ("null_space", bad), ("near_null_space", bad)]
        ),
    ]:
        with pytest.raises(ValueError, match=f"e.50, which is too {word} for single precision"):
            call()


def test_single_precision_rounds_small_entries_beside_large_ones():
    b = np.array([1, 1e-50, 0]) + 1e-50j
    assert krait.Solver(np.eye(3), dtype="f").solve(b).tolist() == [1, 0, 0]


@pytest.mark.parametrize("failing", [1, 1j])
def test_a_complex_b_for_a_real_solver_has_one_result(failing):
    A = sp.diags_array(np.arange(1.0, 21))
    b = failing * np.ones(20) + 1j * failing * np.eye(20)[0]
    solver = krait.Solver(A, ksp_type="cg", pc_type="none", ksp_max_it=3)
    x = solver.solve(b, check=False)
    (result,) = solver.results
    assert (result.reason, result.iterations) == ("DIVERGED_ITS", 4)
    assert result.true_residual_norm == pytest.approx(np.linalg.norm(b - A @ x))
    assert len(result.history) == 5
    assert result.history[::4] == pytest.approx([np.linalg.norm(b), result.true_residual_norm])
    with pytest.raises(krait.ConvergenceError, match="right-hand side 1"):
        solver.solve(np.stack([0 * b, b], axis=1))


@pytest.mark.parametrize("name", ["cupy", "torch-cuda"])
def test_a_function_on_another_stream_than_kraits(name):
    """b is in NumPy for CuPy's operator. PyTorch's function moves to a stream of its own."""
    library, module = library_named(name), pytest.importorskip(name.split("-")[0])
    diagonal = np.tile([1.0, 2, 4], 1_000_000)
    on_gpu, busy = library.array(diagonal), library.array(np.ones((2048, 2048)))

    def slowly_divide(r):
        return r / on_gpu * (busy @ busy)[0, 0] / 2048

    A, b = sp.diags_array(diagonal), np.ones(len(diagonal))
    if name == "cupy":
        from cupyx.scipy.sparse.linalg import LinearOperator

        module.cuda.Device().synchronize()
        with module.cuda.Stream(non_blocking=True):
            M = LinearOperator(A.shape, slowly_divide, dtype=float)
            solver = krait.Solver(A, M=M, ksp_type="cg")
            x = solver.solve(b)
    else:
        stream = module.cuda.Stream()

        def on_own_stream(r):
            module.cuda.set_stream(stream)
            return slowly_divide(r)

        solver, b_on_gpu = krait.Solver(A, M=on_own_stream, ksp_type="cg"), library.array(b)
        module.cuda.synchronize()
        with module.cuda.stream(module.cuda.Stream()):
            x = library.back(solver.solve(b_on_gpu))
    assert solver.result.iterations == 1
    np.testing.assert_allclose(x, 1 / diagonal)
