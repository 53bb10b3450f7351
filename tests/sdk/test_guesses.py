"""What a handle could misread is computed as its own library would, refused, or warned of."""

import base64
import copy
import warnings

import numpy as np
import pytest
import tenseal

import ciphermill
from ciphermill import CiphermillWarning, InvalidInputError
from ciphermill._rlwe.numpy_calls import _JOINING, _MOVING
from ciphermill_core.integer import formats
from tests.sdk.expressions import Bench, N, T
from tests.support.integers import keys as integer_keys
from tests.support.seal import session

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*bits of security"),
    pytest.mark.filterwarnings("error:.*(outside|unlikely|rotates)"),
]

A, B = [[1, 2], [3, 4]], [[5, 6], [7, 8]]
HALF_ADDER = b"2 4\n2 1 1\n1 2\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n"


@pytest.fixture(scope="module")
def local():
    with ciphermill.Local(threads=1) as local:
        yield local


@pytest.fixture(scope="module")
def bench(local):
    return Bench(local)


@pytest.fixture
def keys(bench):
    return bench.keys


@pytest.fixture
def fv(bench):
    return bench.sessions["own"]


@pytest.fixture
def x(fv, keys):
    return fv.input(keys.encrypt([1, 2, 3]))


@pytest.fixture
def tensor(bench):
    return lambda values, **options: tenseal.bfv_tensor(bench.context, values, **options)


def test_tensors_multiply_sum_and_broadcast_as_in_tenseal(bench, tensor):
    fv = bench.sessions["tensor"]
    a, b, ten = (fv.input(tensor(values)) for values in (A, B, [10]))
    rows = fv.input(tensor([[1, 2], [3, 4], [5, 6]], batch=True))
    cases = [
        (a @ b, [[19, 22], [43, 50]]),
        (a.sum(), [4, 6]),
        (a.sum(1), [3, 7]),
        (a.sum().sum(), 10),
        (ten * a, [[10, 20], [30, 40]]),
        (np.array([1, -1]) - a, [[0, -3], [-2, -5]]),
        (rows * rows, [[1, 4], [9, 16], [25, 36]]),
        (rows.sum(), [9, 12]),
        (rows @ [10, 1], [12, 34, 56]),
        (a + tenseal.plain_tensor(B, dtype="int"), [[6, 8], [10, 12]]),
    ]
    results = fv.evaluate_many(handle for handle, _ in cases)
    assert [result.decrypt().tolist() for result in results] == [values for _, values in cases]
    assert [handle.shape for handle, _ in cases] == [np.shape(values) for _, values in cases]
    with pytest.raises(InvalidInputError, match=r"shapes \(2, 3\) and \(3, 2\)"):
        fv.input(tensor([[1, 2, 3]] * 2)) + fv.input(tensor([[1, 2]] * 3))


@pytest.mark.parametrize(
    ("values", "batch"),
    [([[1], [2]], False), (A, False), ([[1, 2]], True), (A, True), ([1, 2], True)],
)
def test_a_saved_tensor_is_not_taken_for_a_vector(bench, tensor, values, batch):
    fv, saved = bench.sessions["tensor"], tensor(values, batch=batch).serialize()
    [stored] = fv.store([saved])
    result = tenseal.bfv_tensor_from(bench.context, fv.evaluate(stored * stored))
    assert result.decrypt().tolist() == np.square(values).tolist()


def test_numpy_computes_a_dot_product_and_still_holds_handles_in_arrays(fv, keys, x):
    weights = np.array([4, 5, 6])
    handles = [np.dot(weights, x), weights @ x, np.sum(x), np.dot([2, 3], [x, x * x])]
    handles += [np.sum([x, x]), sum([x, x])]
    assert list(map(keys.decrypt, fv.evaluate_many(handles))) == [
        *([32], [32], [6], [5, 16, 33]),
        *([2, 4, 6], [2, 4, 6]),
    ]
    # An array's own method never asks the handle, so this is caught only here.
    with pytest.raises(InvalidInputError, match="expected a handle"):
        fv.evaluate(weights.dot(x))


def test_every_other_function_of_numpy_is_refused_by_name(x):
    supported = {"add", "subtract", "multiply", "negative", "square", "power", "matmul"}
    supported |= {"dot", "inner", "sum", "polyval", "shape", "ndim", "outer", "mean", "trace"}
    supported |= {
        "cumsum",
        "var",
        "convolve",
        "size",
        "diff",
        *(f.__name__ for f in _MOVING + _JOINING),
    }
    refused = set()
    for function in vars(np).values():
        if not isinstance(function, np.ufunc | type(np.dot)) or function.__name__ in supported:
            continue
        for count in range(1, 5):
            # A `TypeError` of NumPy's own is about the number of arguments.
            with pytest.raises(TypeError) as caught, warnings.catch_warnings():  # noqa: PT012
                warnings.simplefilter("ignore")
                function(*[x] * count)
            if f"numpy.{function.__name__} is not supported" in str(caught.value):
                refused.add(function.__name__)
    assert len(refused) > 230
    with pytest.raises(InvalidInputError, match="`out`"):
        np.add(np.arange(3), x, out=np.arange(3))


def test_a_handles_truth_and_equality_are_never_taken_for_its_values(x):
    with pytest.warns(CiphermillWarning, match="always true"):
        assert (x or None) is x
    with pytest.warns(CiphermillWarning, match="never equal"):
        assert [x + 0, x].index(x) == 1
    for guess in (lambda v: v != 1, lambda v: np.arange(3) == v):
        with pytest.raises(InvalidInputError, match="not supported on encrypted values"):
            guess(x)
    assert {x: 1, x + 0: 2}[x] == 1
    assert x in [None, x]


def test_another_librarys_object_is_pointed_to_input_or_plain(fv, x):
    s = session()
    for other in (s.load(s.encrypt([1])), s.encrypt([1])):
        with pytest.raises(InvalidInputError, match="the session's `input`"):
            x.sum() * other
    with pytest.raises(InvalidInputError, match="the session's `plain`"):
        x * s.encode([1])
    with pytest.raises(InvalidInputError, match="expected a handle"):
        fv.evaluate(s.encrypt([1]))


def test_base64_of_a_tenseal_object_is_not_taken_for_a_path(bench):
    fv, saved = bench.sessions["vector"], bench.objects["vector"][0].serialize()
    with pytest.raises(InvalidInputError, match="a TenSEAL object in base64"):
        fv.evaluate(fv.input(base64.b64encode(saved).decode()) + 1)


def test_values_past_t_warn_at_the_callers_line(fv, keys, x, bench):
    ordinary = [-(T // 2), T - 1, 0]
    assert keys.decrypt(fv.evaluate(x * ordinary - T // 2 + (T - 1)))[2] == T // 2
    for value in (T, -(T // 2) - 1, 10**5000):
        for use in (
            lambda v: keys.encrypt([1, v]),
            lambda v: x + v,
            lambda v: np.array([1, 2, v], object) * x,
            lambda v: fv.plain([v]),
            lambda v: bench.handles["tensor"][2] * [1, v],
        ):
            with pytest.warns(CiphermillWarning, match=f"becomes {value % T}") as warned:
                use(value)
            assert [warning.filename for warning in warned] == [__file__]


@pytest.mark.parametrize(
    "values", [{1, 2}, {0: 5}, "123", 5, [1.0], [[1]], np.ones((2, 1), int), np.ma.masked_all(2)]
)
def test_only_a_flat_list_of_integers_is_encrypted(keys, values):
    with pytest.raises(InvalidInputError, match="flat list"):
        keys.encrypt(values)


def test_a_plaintext_is_not_stretched_cut_or_reread(local, fv, keys, x):
    long = fv.input(keys.encrypt([1] * (N + 1)))
    for vector, values in ((x, [1, 2]), (x, [1, 2, 3, 4]), (long, range(N))):
        with pytest.raises(InvalidInputError) as caught:
            vector * fv.plain(values)
        assert caught.value.code == "length-mismatch"
    [stored] = fv.store_plain([[1, 10]])
    results = fv.evaluate_many([x.sum() * stored, long * fv.plain([2] * N)])
    assert list(map(keys.decrypt, results)) == [[6, 60], [2] * (N + 1)]
    with pytest.raises(InvalidInputError, match="encoded for n = 4096"):
        x * local.fv(session().context).plain([1, 2, 3])


def test_a_list_of_one_value_is_padded_with_a_warning(fv, keys):
    with pytest.warns(CiphermillWarning, match="give a number"):
        masked = fv.input(keys.encrypt([1] * N)) * [2]
    assert keys.decrypt(fv.evaluate(masked)) == [2] + [0] * (N - 1)


def test_tenseals_copies_of_a_vector_are_not_taken_for_values(bench):
    fv, vector = bench.sessions["vector"], tenseal.bfv_vector(bench.context, [1, 2, 3])
    with pytest.raises(InvalidInputError, match="vector of 3 cannot hold 5"):
        fv.input(vector, length=5)
    assert fv.evaluate(fv.input(vector).rotate_rows(1)).decrypt() == [2, 3, 1]
    with pytest.warns(CiphermillWarning, match="not the vector of 3 values"):
        fv.input(vector).rotate_rows(-1)


def test_vectors_under_other_keys_are_refused_where_that_can_be_seen(local, bench, keys, x):
    ours, fv = bench.handles["vector"][1], bench.sessions["vector"]
    other = tenseal.context(tenseal.SCHEME_TYPE.BFV, 4096, T, [31, 31, 30, 17], n_threads=1)
    theirs = fv.input(tenseal.bfv_vector(other, [1, 2, 3]))
    with pytest.raises(InvalidInputError, match="different keys"):
        ours + theirs
    for compute in (lambda: fv.evaluate(theirs**2), lambda: fv.evaluate_bristol(b"", [theirs])):
        with pytest.raises(InvalidInputError, match="the session's keys"):
            compute()
    assert fv.evaluate(theirs * 2 + theirs).decrypt() == [3, 6, 9]
    public = tenseal.context_from(other.serialize())
    assert local.fv(public).evaluate(theirs**2).decrypt() == [1, 4, 9]
    with pytest.raises(InvalidInputError, match="different keys"):
        x + local.fv(keys).input(ciphermill.FvKeys.generate(keys.params).encrypt([1]))
    with pytest.raises(InvalidInputError, match="other parameters"):
        fv.evaluate(x + 1)


def test_the_wires_of_a_bristol_circuit_have_one_length(fv, keys):
    with pytest.raises(InvalidInputError, match="wires of 1 and 3 values"):
        fv.evaluate_bristol(HALF_ADDER, [keys.encrypt([1]), keys.encrypt([0, 1, 1])])


def test_slots_do_not_move_where_there_are_none(local):
    s = session()
    fv = local.fv(ciphermill.FvKeys.generate("seal-4096", t=1024))
    for move in (lambda v: v.sum(), lambda v: v.rotate_rows(1), lambda v: v * [1, 2]):
        with pytest.raises(InvalidInputError, match="gives no slots"):
            move(fv.input(s.encrypt([1])))


def test_rotations_are_not_read_from_a_string(keys):
    with pytest.raises(InvalidInputError, match='or "all"'):
        keys.add_rotations("1,2")


@pytest.mark.parametrize("library", ["own", "seal", "vector", "tensor"])
def test_a_result_that_goes_in_again_is_not_taken_to_be_fresh(bench, library):
    fv, value = bench.sessions[library], bench.objects[library][0]

    def square_in_separate_calls(value):
        for _ in range(16):
            handle = fv.input(copy.deepcopy(value) if library == "own" else value)
            value = fv.evaluate(handle * handle + 1)

    with pytest.warns(CiphermillWarning, match="unlikely to decrypt") as warned:
        square_in_separate_calls(value)
    assert {warning.filename for warning in warned} == {__file__}


@pytest.mark.parametrize("a", [{0: 5, 3: 1}, {1, 2}, np.poly1d([1, 2]), [1.0, 2.0]])
def test_a_polynomial_is_a_list_from_the_lowest_degree_up(local, a):
    with pytest.raises(InvalidInputError, match=r"a is a|a coefficient of a"):
        local.multiply_polynomials(a, [1], [1, 0, 1], 7)


@pytest.mark.parametrize("bits", [{0, 1}, {0: 1}, 110, [[0, 1]], np.ones((2, 1), int), [0, 2]])
def test_bits_are_a_string_or_a_flat_list(bits):
    secret, public = integer_keys()
    with pytest.raises(ciphermill.CiphermillError) as caught:
        ciphermill.IntegerKeys(secret, formats.save_public_key(public)).encrypt(bits)
    assert caught.value.code == "invalid-bits"
