"""Matrix products, convolutions, polynomials and NumPy's functions give what NumPy gives."""

import math
from itertools import product

import numpy as np
import pytest
import tenseal
from hypothesis import given, settings
from hypothesis import strategies as st

import ciphermill
from ciphermill import CiphermillWarning, InvalidInputError
from ciphermill._rlwe.terms import Term, walk
from ciphermill_core.rlwe.linear import steps
from tests.sdk.small import SCHEMES, Small, new_keys

pytestmark = [
    pytest.mark.filterwarnings("error::ciphermill.CiphermillWarning"),
    pytest.mark.filterwarnings("ignore:.*bits of security"),
]

# On each side of one row, of one ciphertext and of two.
EDGES = [1, 2, 3, 31, 32, 33, 64, 65, 130]
sizes = st.sampled_from(EDGES) | st.integers(1, 70)
quickly = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def local():
    with ciphermill.Local(threads=1) as local:
        yield local


@pytest.fixture(scope="module", params=SCHEMES)
def small(request, local):
    return Small(local, request.param)


@pytest.fixture(scope="module")
def fv(local):
    return Small(local, "fv")


@pytest.fixture(scope="module")
def ckks(local):
    return Small(local, "ckks")


@quickly
@given(sizes, sizes, st.booleans())
def test_a_vector_times_a_matrix_of_any_shape(small, inner, outer, on_the_left):
    x, w = small.values(inner), small.values(inner, outer)
    small.check(w.T @ small.handle(x) if on_the_left else small.handle(x) @ w, x @ w)


@pytest.mark.long
def test_every_shape_at_the_edges(small):
    for inner, outer in product([*EDGES, *range(4, 20)], repeat=2):
        x, w = small.values(inner), small.values(inner, outer)
        small.check(small.handle(x) @ w, x @ w, w.shape)


@pytest.mark.parametrize(("inner", "outer"), [(1, 64), (3, 33), (5, 70), (8, 130), (2, 131)])
def test_a_short_vector_is_repeated_before_it_fills_a_long_result(small, monkeypatch, inner, outer):
    monkeypatch.setattr(steps, "_MOST_DIRECT_DIAGONALS", 8)
    x, w = small.values(inner), small.values(inner, outer)
    small.check(small.handle(x) @ w, x @ w)


@pytest.mark.parametrize(
    ("left", "right"),
    [((3, 4), (4, 5)), ((9, 8), (8, 9)), ((4,), (4, 3)), ((3, 4), (4,)), ((1, 1), (1, 1))],
)
def test_either_side_of_a_matrix_product_may_be_encrypted_or_both(small, left, right):
    a, b = small.values(*left), small.values(*right)
    for handle in (small.handle(a) @ b.tolist(), a @ small.handle(b)):
        small.check(handle, a @ b)
    small.check(small.handle(a) @ small.handle(b), a @ b)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("shape", [(20, 5), (5, 20), (40, 40), (70, 3)])
def test_the_named_rotations_are_few_and_enough_and_other_keys_do_too(local, scheme, shape):
    for rotations in (None, [1, 2, 4, 8, 16, 32, 0], [1, -1, 7, 0]):
        small = Small(local, scheme, new_keys(scheme))
        x, w = small.values(shape[0]), small.values(*shape)
        handle = small.handle(x) @ w
        assert len(handle.rotations()) <= 20
        small.keys.add_rotations(rotations or handle.rotations())
        small.check(handle, x @ w, rotations)


def test_a_missing_key_is_refused_with_those_that_would_do(local):
    small = Small(local, "ckks", new_keys("ckks", rotations=[16]))
    handle = small.handle(small.values(8)) @ small.values(8, 4)
    with pytest.raises(InvalidInputError) as caught:
        small.session.evaluate(handle)
    assert caught.value.code == "missing-key"
    assert str(handle.rotations()) in str(caught.value)


def convolved(image, kernel, stride, padding):
    """Of (batch, channels, h, w) by (outputs, channels, h, w)."""
    padded = np.pad(image, [(0, 0), (0, 0), *((each, each) for each in padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[2:], (2, 3))
    return np.einsum("bcyxij,ocij->boyx", windows[:, :, :: stride[0], :: stride[1]], kernel)


@pytest.mark.parametrize(
    ("image", "kernel", "stride", "padding", "axes"),
    [
        ((7, 8), (3, 2), (1, 1), (0, 0), 2),
        ((8, 8), (4, 3, 3), (2, 2), (0, 0), 3),
        ((5, 5), (2, 1, 5, 5), (1, 1), (2, 1), 3),
        ((3, 6, 5), (2, 3, 3, 3), (3, 1), (1, 1), 3),
        ((2, 2, 4, 5), (3, 2, 2, 2), (1, 2), (0, 1), 4),
    ],
)
def test_a_convolution(small, image, kernel, stride, padding, axes):
    x, k = small.values(*image), small.values(*kernel)
    full = x.reshape((1, 1, *image)[-4:])
    expected = convolved(full, k.reshape(-1, full.shape[1], *kernel[-2:]), stride, padding)
    small.check(
        small.handle(x).conv2d(k, stride, padding), expected.reshape(expected.shape[-axes:])
    )


EXPRESSIONS = [
    *("v[0]", "v[-1]", "v[40]", "v[:5]", "v[3:9]", "v[30:40]", "v[64:]", "v[1:]", "v[::3]"),
    *("v[::-1]", "v[[5, 69, 5]]", "v[np.arange(70) % 7 == 0]", "v[3] * v[:4]", "v[[2] * 70]"),
    *("a[1]", "a[:, 2]", "a[1:, ::2]", "a[None, ..., -1]", "a.T", "a.reshape(2, 3, 2)[1].T"),
    *("a.sum()", "a.sum(0)", "a.sum(-1)", "a[:1].sum(1)", "v.reshape(7, 5, 2).sum(1)"),
    *("a + [1, 2, 3, 4]", "[[1], [2], [3]] - a", "a * a[0]", "a[:, :1] * a", "a * v[7] + 2"),
    *("a[0] + a", "a[:1] * np.ones((2, 4), int)", "v.reshape(7, 5, 2) @ np.ones((2, 3), int)"),
    *("np.roll(v, 5)", "np.flip(a, 1)", "np.tile(v[:3], 4)", "np.repeat(a, 2, axis=0)"),
    *("np.concatenate([v, v[:3] * 2])", "np.stack([a, -a], 1)", "np.vstack([a, v[:4]])"),
    *("np.convolve(v, [1, 2, 3])", "np.convolve([1, 2, 3, 4], v[:2], 'same')", "a.flatten()"),
    *("np.convolve(v[:9], [1, 2, 3, 4], 'same')", "np.convolve(v[:9], [1, 2], mode='valid')"),
    *("np.diagonal(a)", "np.trace(a)", "np.cumsum(a, 1)", "np.cumsum(a)", "np.diff(v, 2)"),
    *(
        "np.outer(v[:3], [1, 2])",
        "np.outer(v[:3], v[5:7])",
        "np.inner(v[:4], a)",
        "np.take(v, [1])",
    ),
    *("np.dot(a, np.ones((4, 2), int))", "np.moveaxis(v.reshape(7, 5, 2), 0, -1)", "np.ravel(a)"),
]


def test_indices_broadcasts_and_numpys_functions(small):
    plain = {"v": small.values(70), "a": small.values(3, 4)}
    handles = {name: small.handle(values) for name, values in plain.items()}
    real = ["v.mean()", "a.mean(0)", "np.mean(a)", "a / [1, 2, 4, 8]", "np.var(a, 1, ddof=1)"]
    for text in EXPRESSIONS + [*real, "np.var(v * (1 + 2j))"] * (small.scheme == "ckks"):
        small.check(eval(text, {"np": np, **handles}), eval(text, {"np": np, **plain}), text)


def test_a_result_keeps_its_shape_when_it_goes_in_again(fv):
    a = fv.values(2, 3)
    fv.check(fv.session.input(fv.session.evaluate(fv.handle(a))).T, a.T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v @ np.ones((5, 2), int)", r"\(6,\) and \(5, 2\) do not line up"),
        ("np.ones((6, 2), int) @ v", r"\(6, 2\) and \(6,\) do not line up"),
        ("v @ np.ones((6, 2, 2), int)", "do not line up"),
        ("v @ np.ones((6, 2))", "the float 1.0"),
        ("v @ [[1, 2], [3]]", "lists within a list"),
        ("v @ np.ones((6, 0), int)", "holds no values"),
        ("v * np.ones((6, 1), int)", "flat list"),
        ("v * plain(np.ones((2, 3), int))", "a vector with a matrix"),
        ("a * plain(range(64))", "broadcasting a plaintext that fills"),
        ("a + [1, 2]", "do not broadcast"),
        ("a @ a", "do not line up"),
        ("v.conv2d([[1]])", "reshape"),
        ("a.conv2d(np.ones((3, 3), int))", "larger than the image"),
        ("a.conv2d([[1]], 0)", "a stride is at least 1"),
        ("a[None].conv2d([[1]])", "do not line up"),
        ("v[6]", "out of bounds"),
        ("v[4:2]", "holds no values"),
        ("v[v]", r"for shape \(6,\)"),
        ("v.reshape(4, 2)", "cannot reshape"),
        ("v.mean()", "a mean under FV"),
        ("np.concatenate([v, [1]])", "anything but handles"),
        ("np.take(v, [0], out=np.zeros(1))", "these arguments"),
        ("v.polyval(np.poly1d([1, 2]))", "lowest degree first"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(fv, text, message):
    v = fv.handle(fv.values(6))
    with pytest.raises(InvalidInputError, match=message):
        eval(text, {"np": np, "v": v, "a": v.reshape(2, 3), "plain": fv.session.plain})


def products_and_depth(handle):
    depths, products = {}, 0
    for term in walk(handle._chunks):
        operands = term.ciphertexts if isinstance(term, Term) else []
        is_product = len(operands) == 2 and term.op == "multiply"
        depths[term] = max(map(depths.get, operands), default=0) + is_product
        products += is_product
    return products, depths[handle._chunks[0]]


@pytest.mark.parametrize("degree", [0, 1, 2, 3, 4, 7, 8, 15, 16, 23])
def test_a_polynomial_takes_the_least_depth_and_few_products(small, degree):
    x, coefficients = small.values(5), small.values(degree + 1)
    coefficients[-1] = 0.3 if small.scheme == "ckks" else 3
    handle = small.handle(x).polyval(coefficients)
    exact = x if small.scheme == "ckks" else x.astype(object)
    small.check(handle, sum(c * exact**k for k, c in enumerate(coefficients.tolist())))
    products, depth = products_and_depth(handle)
    assert products <= math.sqrt(2 * degree) + math.log2(degree + 1)
    if small.scheme == "ckks":
        level = small.keys.top_level - degree.bit_length()
        small.session.evaluate(handle.mod_switch_to(level))
    else:
        assert depth == max(degree - 1, 0).bit_length()


def test_a_product_with_a_matrix_takes_one_level_and_a_run_of_slots_none(ckks):
    x, w = ckks.values(20), ckks.values(20, 20) + 1j * ckks.values(20, 20)
    handle = ckks.handle(x).mod_switch_to(2)
    result = ckks.session.evaluate((0.3 * (handle[2:] @ w[2:]) + x)[5:9])
    assert np.allclose(ckks.keys.decrypt(result, as_complex=True), (0.3 * x[2:] @ w[2:] + x)[5:9])
    with pytest.raises(InvalidInputError, match=r"no prime is left.* @ plain"):
        ckks.session.evaluate(handle @ w @ w)


@pytest.mark.parametrize("size", [1e-2, 1, 1e3])
def test_the_estimated_precision_follows_the_weights(ckks, size):
    x, w, kernel = ckks.values(36), ckks.values(36, 20) * size, ckks.values(2, 3, 3) * size
    image, one = x.reshape(1, 1, 6, 6), (1, 1)
    for handle, expected in [
        (ckks.handle(x) @ w, x @ w),
        (
            ckks.handle(image[0, 0]).conv2d(kernel),
            convolved(image, kernel[:, None], one, (0, 0))[0],
        ),
    ]:
        error = np.abs(ckks.decrypt(ckks.session.evaluate(handle)) - expected).max()
        assert 0 < -math.log2(error) - ckks.where.last_job.metrics.precision_bits < 7


def test_a_matrix_is_encoded_once(ckks, monkeypatch):
    from ciphermill_core.ckks import encoding

    x, w, encode, calls = ckks.values(9), ckks.values(9, 7), encoding.nearest, []
    handles = [ckks.handle(x) for _ in range(2)]
    monkeypatch.setattr(encoding, "nearest", lambda *given: calls.append(1) or encode(*given))
    ckks.check(handles[0] @ w, x @ w)
    first = len(calls)
    ckks.check(handles[1] @ w.copy(), x @ w)
    assert len(calls) == first > 0
    w[0, 0] += 1
    ckks.check(handles[1] @ w, x @ w)


@pytest.mark.parametrize("backend", ["gmpy2", "native"])
def test_each_backend_computes_a_matrix_product(backend):
    for scheme in SCHEMES:
        small = Small(ciphermill.Local(backend, threads=2), scheme)
        x, w = small.values(12), small.values(12, 9)
        small.check(small.handle(x) @ w, x @ w)


@pytest.fixture(scope="module")
def context():
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 8192, -1, [60, 40, 40, 60], n_threads=1)
    context.global_scale = 2.0**40
    context.generate_galois_keys()
    return context


@pytest.fixture(scope="module")
def session(local, context):
    return local.ckks(context)


def test_tenseal_goes_on_from_a_result_with_its_own_product(session, context):
    random = np.random.default_rng(0)
    x, w, last = random.normal(size=12), random.normal(size=(12, 8)), random.normal(size=(8, 9))
    handle = session.input(tenseal.ckks_vector(context, x))
    for result, values in [
        (handle @ w + session.plain(w[0]), x @ w + w[0]),
        (handle @ w[:, :3], x @ w[:, :3]),
        (handle[4:9], x[4:9]),
    ]:
        theirs = session.evaluate(result).mm(last[: len(values)]).decrypt()
        assert np.allclose(theirs, values @ last[: len(values)], atol=1e-3)


def test_a_result_that_cannot_have_tenseals_copies_warns(session, context):
    x = np.linspace(0, 1, 3000)
    handle = session.input(tenseal.ckks_vector(context, x)) @ np.ones((3000, 3))
    with pytest.warns(CiphermillWarning, match="TenSEAL's own `mm`"):
        assert np.allclose(session.evaluate(handle).decrypt(), x.sum())
    assert np.allclose(session.evaluate(handle.sum()).decrypt(), 3 * x.sum())


@pytest.mark.parametrize("batch", [False, True])
def test_tensors_are_indexed_averaged_and_convolved_by_their_shapes(session, context, batch):
    t, kernel = np.arange(12.0).reshape(2, 2, 3) / 8, np.array([[[[1.0, 2.0]]]] * 2)
    handle = session.input(tenseal.ckks_tensor(context, t, batch=batch))
    texts = ["t[1]", "t[:, 1]", "t[::-1, :, 1:]", "t.mean(1)", "t.mean()", "t.polyval([1, 0, 0.5])"]
    texts += ["np.swapaxes(t, 1, 2)", "np.cumsum(t, 2)", "np.concatenate([t, t], 1)"]
    cases = [(eval(text, {"np": np, "t": handle}), text) for text in texts]
    plain = {text: eval(text, {"np": np, "t": t}) for text in texts if "polyval" not in text}
    plain["t.polyval([1, 0, 0.5])"] = 1 + 0.5 * t**2
    plain["conv"] = convolved(t[:, None], kernel, (1, 1), (0, 0))
    image = handle if batch else handle.reshape(2, 1, 2, 3)
    cases.append((image.conv2d(session.plain(kernel)), "conv"))
    for result, (handle, text) in zip(
        session.evaluate_many(h for h, _ in cases), cases, strict=True
    ):
        assert handle.shape == plain[text].shape, text
        assert np.allclose(result.decrypt().tolist(), plain[text], atol=1e-4), text
    if batch:
        with pytest.raises(InvalidInputError, match="batch axis"):
            image.T  # noqa: B018
