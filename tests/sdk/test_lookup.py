"""Query expansion, small results, and stored values that a later program opens."""

from dataclasses import replace

import numpy as np
import pytest
import seal
import tenseal

import ciphermill
from ciphermill import InvalidInputError, NotFoundError
from ciphermill._rlwe.terms import walk
from tests.sdk.small import SCHEMES, SLOTS, Small, T, new_keys
from tests.support.seal import session as seal_session

pytestmark = [
    pytest.mark.filterwarnings("error::ciphermill.CiphermillWarning"),
    pytest.mark.filterwarnings("ignore:.*bits of security"),
]


@pytest.fixture(scope="module")
def local():
    with ciphermill.Local(threads=1) as local:
        yield local


@pytest.mark.parametrize("scheme", ["fv", "bgv"])
@pytest.mark.parametrize(("t", "count"), [(T, 1), (T, 5), (T, SLOTS), (256, 16)])
def test_expansion_gives_each_coefficient_and_never_overstates_its_budget(local, scheme, t, count):
    keys, values = new_keys(scheme, t), [(7 * i + 3) % t for i in range(count)]
    session = getattr(local, scheme)(keys)
    handles = session.input(keys.encrypt(values, coefficients=True)).expand(count)
    keys.add_galois_elements(handles[0].galois_elements())
    results = session.evaluate_many(handles)
    found = [keys.decrypt(result, coefficients=True) for result in results]
    assert found == [[value] + [0] * (SLOTS - 1) for value in values]
    assert 0 <= min(map(keys.noise_budget, results)) - local.last_job.metrics.noise_budget_bits < 12


@pytest.mark.parametrize("scheme", ["fv", "bgv"])
def test_one_ciphertext_looks_up_a_record_under_the_named_rotations(local, scheme):
    keys, table = new_keys(scheme), np.arange(12 * 9).reshape(3, 4, 9)
    session = getattr(local, scheme)(keys)
    rows = [session.store_plain(row, coefficients=True) for row in table]
    picks = session.input(keys.encrypt([0, 0, 1, 0, 0, 1, 0], coefficients=True)).expand(7)
    answer = np.dot(picks[4:], [sum(map(np.multiply, picks[:4], row)) for row in rows])
    keys.add_rotations(answer.rotations())
    assert keys.decrypt(session.evaluate(answer, shrink=True))[:10] == [*table[1, 2], 0]


def test_apply_galois_maps_x_to_its_power(local):
    keys = new_keys("fv", galois_elements=[SLOTS - 1])
    fv = local.fv(keys)
    x = fv.input(keys.encrypt([5, 6, 7], coefficients=True))
    expected = [5] + [0] * (SLOTS - 3) + [T - 7, 6]
    assert keys.decrypt(fv.evaluate(x.apply_galois(SLOTS - 1))) == expected
    assert x.apply_galois(SLOTS - 1).galois_elements() == [SLOTS - 1]
    slots = fv.input(keys.encrypt([1, 2, 3]))
    for wrong, message in [
        (lambda: x.apply_galois(2), "not an odd number"),
        (lambda: x.expand(SLOTS + 1), "1 to 64"),
        (lambda: slots.expand(3), "coefficients=True"),
        (lambda: x + slots, "mixing coefficients"),
        (lambda: slots * fv.plain([1], coefficients=True), "mixing coefficients"),
        (lambda: x * [1, 2], "coefficients as slots"),
        (lambda: x.sum(), "coefficients as slots"),
        (lambda: x[0], "coefficients as slots"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            wrong()


@pytest.mark.parametrize("scheme", ["fv", "bgv"])
@pytest.mark.parametrize("t", [T, (1 << 52) + 1])
def test_a_shrunken_result_is_at_the_lowest_level_that_seal_decrypts(local, scheme, t):
    keys = new_keys(scheme, t)
    session = getattr(local, scheme)(keys)
    x = session.input(keys.encrypt([3], coefficients=True))
    whole, small = (session.evaluate(x * x, shrink=shrink) for shrink in (False, True))
    assert keys.decrypt(small) == keys.decrypt(whole) == [9] + [0] * (SLOTS - 1)
    parms = seal.EncryptionParameters(seal.scheme_type.none)
    parms.load_bytes(keys.params)
    loaded = seal.SEALContext(parms, True, seal.sec_level_type.none).from_cipher_str(bytes(small))
    assert loaded.coeff_modulus_size() == (1 if t == T else 2)
    assert 2 <= local.last_job.metrics.noise_budget_bits <= keys.noise_budget(small)


def test_ckks_does_not_guess_how_far_a_result_may_shrink(local):
    small = Small(local, "ckks")
    with pytest.raises(InvalidInputError, match="mod_switch_to"):
        small.session.evaluate(small.handle(small.values(2)), shrink=True)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_scalars_of_different_levels_are_packed_into_one_ciphertext(local, scheme):
    small = Small(local, scheme, new_keys(scheme))
    columns = small.values(4, 11)
    x = list(map(small.handle, columns))
    x[1] = x[1].mod_switch_to(4)
    sums = [*(each.sum() for each in x), *(a @ b for a in x for b in x), x[0][:2]]
    small.keys.add_rotations(np.concatenate(sums).rotations())
    result = small.session.evaluate_packed(sums, shrink=scheme != "ckks")
    expected = [*columns.sum(1), *(columns @ columns.T).flat, *columns[0, :2]]
    assert len(result.chunks) == 1
    assert np.allclose(small.decrypt(result), expected, atol=1e-5)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_short_sums_share_their_rotations_only_where_zeros_follow_their_values(local, scheme):
    small = Small(local, scheme)
    columns = small.values(5, 7)
    given = [small.keys.encrypt(column) for column in columns]
    x, (a, b, *_) = list(map(small.session.input, given)), columns
    sums = [*(each.sum() for each in x), *(u @ v for u in x for v in x)]
    packed = np.concatenate(sums)
    small.check(packed, [*columns.sum(1), *(columns @ columns.T).flat])
    assert sum(getattr(term, "op", "") == "sum_slots" for term in walk(packed._chunks)) <= 9

    shorter = [small.session.input(given[0], 5), small.session.input(replace(given[0], length=5))]
    others = [x[0] + 1, x[0] - 2 * x[1], x[0] * b + b, x[0] * (x[1] + 1), x[0][:5], *shorter]
    expected = [a + 1, a - 2 * b, a * b + b, a * (b + 1), *[a[:5]] * 3]
    small.check(np.concatenate([each.sum() for each in others * 2]), list(map(sum, expected * 2)))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_later_program_opens_a_stored_model_and_values_by_their_ids(url, scheme):
    first = Small(ciphermill.Client(url), scheme)
    x, w, bias = first.values(3, 30), first.values(30, 4), first.values(4)
    stored = [*first.session.store([first.handle(x)]), *first.session.store_plain([w, bias])]
    ids = [each.id for each in stored]

    with ciphermill.Client(url) as client:
        later = Small(client, scheme, first.keys)
        data, weights, addend = later.session.open_many(ids)
        assert [each.id for each in (data, weights, addend)] == ids
        later.check(data[1] @ weights + addend, x[1] @ w + bias)
        later.check(data @ weights + addend, x @ w + bias)
        assert client.info(ids[1]).kind == "array"
        later.check(data @ later.session.open(client.info(ids[1])), x @ w)
        client.delete(*ids)
        for each in ids:
            with pytest.raises(NotFoundError):
                later.session.open(each)


def test_an_opened_value_comes_back_as_its_librarys_object(local):
    s = seal_session()
    session = local.fv(s.context)
    [stored] = session.store([session.input(s.load(s.encrypt([1, 2, 3])), 2)])
    opened = session.open(stored.id)
    assert (len(opened), type(session.evaluate(opened + 1))) == (2, seal.Ciphertext)

    context = tenseal.context(tenseal.SCHEME_TYPE.BFV, 4096, 40961, n_threads=1)
    session, rows = local.fv(context), [[1, 2], [3, 4], [5, 6]]
    given = [tenseal.bfv_tensor(context, rows, batch=batch) for batch in (False, True)]
    ids = [each.id for each in session.store([*given, tenseal.bfv_vector(context, [7, 8])])]
    *tensors, vector = session.evaluate_many(each * 2 for each in session.open_many(ids))
    assert [each.decrypt().tolist() for each in tensors] == [[[2, 4], [6, 8], [10, 12]]] * 2
    assert vector.decrypt() == [14, 16]


def test_an_id_of_version_1_opens_and_a_wrong_one_is_refused(local):
    small = Small(local, "fv")
    session, values = small.session, small.values(2, 3)
    [stored] = session.store([small.handle(values)])
    name = stored.id.partition("?")[0]
    written = f"{name}?v=1&kind=ciphertext&m=128&t=65537&library=ciphermill&shape=2x3"
    small.check(session.open(f"{written}\n").T, values.T)
    for wrong, message in [
        (written.replace("v=1", "v=2"), "later release"),
        (written.replace("2x3", "2x"), "damaged"),
        (written.replace("2x3", "20x30"), "cannot hold 600"),
        (written.replace("65537", "257"), "other parameters"),
        (written.replace("ciphertext", "array"), "of the kind ciphertext"),
        (5, "an id is text"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            session.open(wrong)
    with pytest.raises(InvalidInputError, match="`open`"):
        session.input(written)
    with pytest.raises(InvalidInputError, match="no id until"):
        _ = (stored + 1).id
