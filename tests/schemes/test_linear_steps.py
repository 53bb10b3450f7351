"""Linear maps as a request's steps, and the arrays that they take."""

import io

import numpy as np
import pytest

import ciphermill
from ciphermill import InvalidInputError
from ciphermill._errors import translated
from ciphermill._executor import Operands
from ciphermill_core import uploads
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import arrays
from tests.sdk.small import Small, T

pytestmark = pytest.mark.filterwarnings("ignore:.*bits of security")

W = np.arange(-3, 3).reshape(2, 3)


def npy(values, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(values), **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def run():
    local = ciphermill.Local(threads=1)
    schemes = {scheme: Small(local, scheme) for scheme in ("fv", "ckks")}

    def run(scheme, *steps, w=npy(W)):  # noqa: B008
        small, operands = schemes[scheme], Operands()
        request = local._run(small.session._request(f"{scheme}.evaluate", "galois_keys"))
        x = operands.add(bytes(small.keys.encrypt([5, 7, 9])), None)
        circuit = [{"out": "y", **step} for step in steps]
        request |= {"inputs": {"x": x, "w": operands.add(w, None)}, "circuit": circuit}
        with translated():
            [output] = local._run(local._compute({**request, "outputs": ["y"]}, operands)).contents
        return small.decrypt(output)

    return run


@pytest.mark.parametrize("scheme", ["fv", "ckks"])
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"op": "matmul", "args": ["x", "w"]}, [-15, -3, 9]),
        ({"op": "matmul", "args": ["w", "x"]}, [-38, 25]),
        ({"op": "matmul", "args": ["w", "x"], "copies": True}, [-38, 25] * 32),
        ({"op": "conv2d", "args": ["x", "w"], "shape": [1, 3], "padding": [1, 0]}, [25, -38]),
        ({"op": "scatter", "args": ["x"], "sources": [2, 0]}, [9, 5]),
        (
            {"op": "scatter", "args": ["x", "x"], "sources": [0, 64, 1], "targets": [2, 2, 0]},
            [7, 0, 10],
        ),
        ({"op": "multiply", "args": ["x", "w"]}, [-15, -14, -9, 0]),
        ({"op": "add", "args": ["x", "w"]}, [2, 5, 8, 0, 1, 2, 0]),
    ],
)
def test_a_step_with_an_array(run, scheme, step, expected):
    assert np.allclose(run(scheme, step)[: len(expected)], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "matmul", "args": ["x", [1, 2]]}, "of the kind `array`"),
        ({"op": "matmul", "args": ["x"]}, "cannot take 1 ciphertexts and 0"),
        ({"op": "matmul", "args": ["x", "x", "w"]}, "take 1 ciphertexts, not 2"),
        ({"op": "matmul", "args": ["x", "w", "x"]}, "before or after"),
        ({"op": "matmul", "args": ["x", "w"], "shape": [30, 2]}, "say which by `chunk`"),
        ({"op": "matmul", "args": ["x", "w"], "chunk": 1}, "no chunk 1"),
        ({"op": "matmul", "args": ["x", "w"], "shape": [1 << 30, 2]}, "2\\^31"),
        ({"op": "matmul", "args": ["x", "w"], "stride": [1, 1]}, "only conv2d takes `stride`"),
        ({"op": "negate", "args": ["x"], "copies": False}, "only matmul or conv2d or scatter"),
        ({"op": "conv2d", "args": ["x", "w"]}, "`shape` is missing"),
        ({"op": "scatter", "args": ["x"], "sources": [64]}, "a source is outside"),
        ({"op": "scatter", "args": ["x"], "sources": [1], "targets": [-1]}, "a target is outside"),
        ({"op": "scatter", "args": ["x"], "sources": [1], "targets": [1, 2]}, "1 sources and 2"),
        ({"op": "expand", "args": ["x"], "length": 4, "index": 4}, "index < length"),
    ],
)
def test_a_wrong_step_is_refused_by_name(run, step, message):
    with pytest.raises(InvalidInputError, match=f"step 'y'.*{message}"):
        run("fv", step)


PRODUCT = {"op": "matmul", "args": ["x", "w"]}


def test_an_array_gives_the_same_result_however_numpy_saved_it(run):
    saved = [npy(W.astype(kind)) for kind in ("i1", ">i4", "<i8")]
    for w in [*saved, npy(np.asfortranarray(W)), npy(W, version=(2, 0))]:
        assert run("fv", PRODUCT, w=w)[:3].tolist() == [-15, -3, 9]
    for w in (npy(W.astype(kind)) for kind in ("f2", ">f4", "c8")):
        assert np.allclose(run("ckks", PRODUCT, w=w)[:3], [-15, -3, 9], atol=1e-5)
    assert run("fv", PRODUCT, w=npy(W > 0))[:3].tolist() == [0, 7, 7]


def test_an_array_whose_values_do_not_suit_the_scheme(run):
    with pytest.raises(InvalidInputError, match="an array of integers"):
        run("fv", PRODUCT, w=npy(W * 1.0))
    with pytest.raises(InvalidInputError, match="inf or nan"):
        run("ckks", PRODUCT, w=npy(W + np.inf))
    with pytest.raises(InvalidInputError, match="does not fit"):
        run("ckks", PRODUCT, w=npy(W * 1e200))
    with pytest.raises(InvalidInputError, match="65 values do not fit"):
        run("fv", {"op": "add", "args": ["x", "w"]}, w=npy(np.arange(65)))
    for _ in range(2):  # The second time, its diagonals are in the cache.
        with pytest.warns(ciphermill.CiphermillWarning, match=f"input 'w': {2**64 - 1} is outside"):
            found = run("fv", PRODUCT, w=npy(np.full((1, 1), 2**64 - 1, np.uint64)))
        assert found[0] % T == 5 * (2**64 - 1) % T


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (npy(W)[:-1], "takes 176 bytes, and not 175"),
        (npy(W) + b"\n", "takes 176 bytes, and not 177"),
        (npy(W)[:20], "as `numpy.save` writes it"),
        (b"[[1, 2]]", "as `numpy.save` writes it"),
        (npy(np.array([{}], object)), "not object"),
        (npy(["a"]), "not str32"),
        (npy(5), "1 to 8 axes"),
        (npy(np.zeros((2, 0))), "none of them empty"),
    ],
    ids=range(8),
)
def test_what_is_not_an_array_of_numbers_is_refused(data, message):
    with pytest.raises(BadInputError, match=message):
        uploads.summarize(data, "array")
    with pytest.raises(BadInputError, match=message):
        arrays.view(data)
