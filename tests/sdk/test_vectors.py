"""Operators on handles, with the SDK's own keys, against plain integers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ciphermill


@pytest.fixture(scope="module")
def keys():
    return ciphermill.FvKeys.generate("seal-8192", rotations=[0, *(1 << i for i in range(12))])


@pytest.fixture
def fv(client, keys):
    return client.fv(keys)


def test_a_whole_expression_is_one_job(client, fv, keys):
    x = fv.input(keys.encrypt([1, 2, 3]))
    before = len(client.jobs(limit=10_000))
    assert keys.decrypt(fv.evaluate((x * [4, 5, 6] + 10).sum())) == [62]
    assert len(client.jobs(limit=10_000)) == before + 1


def test_every_operator(fv, keys):
    a, b = np.array([1, -2, 3]), np.array([7, 8, -9])
    expressions = [
        lambda x, y: x + y,
        lambda x, y: 5 - x * y,
        lambda x, y: -x + np.int64(2) * y,
        lambda x, y: np.array([1, 0, 2]) * x,
        lambda x, y: x**5 + y**0,
        lambda x, y: x * 0 + (y - y),
        lambda x, y: x * (x @ y),
    ]
    handles = [fv.input(keys.encrypt(values)) for values in (a, b)]
    results = fv.evaluate_many(expression(*handles) for expression in expressions)
    assert [keys.decrypt(result, signed=True) for result in results] == [
        expression(a, b).tolist() for expression in expressions
    ]


@pytest.fixture(scope="module")
def shared_fv(url, keys):
    with ciphermill.Client(url) as client:
        yield client.fv(keys)


@settings(max_examples=8)
@given(st.integers(1, 20_000), st.integers(-9, 9))
def test_a_sum_counts_each_value_once(shared_fv, keys, length, shift):
    values = [i % 11 for i in range(length)]
    total = shared_fv.evaluate((shared_fv.input(keys.encrypt(values)) + shift).sum())
    assert keys.decrypt(total) == [(sum(values) + shift * length) % keys.t]


def test_stored_values_feed_later_jobs_and_carry_their_noise(client, fv, keys):
    [x] = fv.store([keys.encrypt([2])])
    [fourth] = fv.store([x**4])
    budget = client.last_job.metrics.noise_budget_bits
    assert keys.decrypt(fv.evaluate(fourth**2 + 1)) == [257]
    assert client.last_job.metrics.noise_budget_bits < budget - 25
    fv.delete([x, fourth])
    with pytest.raises(ciphermill.CiphermillError, match="no object"):
        fv.evaluate(x + 1)


def test_a_call_leaves_only_its_keys_on_the_service(client, fv, keys):
    x = keys.encrypt([3])
    fv.multiply(x, x)
    before = {stored.id for stored in client.objects(limit=10_000)}
    assert keys.decrypt(client.fv(keys).multiply(x, x)) == [9]
    with pytest.raises(ciphermill.InvalidInputError):
        fv.evaluate(fv.input(x).mod_switch_to(9))
    assert {stored.id for stored in client.objects(limit=10_000)} == before


def test_too_deep_a_circuit_warns_and_does_not_decrypt_to_garbage(client, fv, keys):
    with pytest.warns(ciphermill.CiphermillWarning, match="unlikely to decrypt"):
        result = fv.evaluate(fv.input(keys.encrypt([2])) ** 256)
    assert client.last_job.metrics.noise_budget_bits < 0
    with pytest.raises(ciphermill.InvalidInputError, match="no noise budget"):
        keys.decrypt(result)


def test_a_missing_rotation_is_named_and_can_be_added(client):
    keys = ciphermill.FvKeys.generate("seal-4096")
    fv = client.fv(keys)
    moved = fv.input(keys.encrypt([1, 2, 3])).rotate_rows(2)
    with pytest.raises(ciphermill.InvalidInputError, match=r"rotate_rows.*a rotation by 2"):
        fv.evaluate(moved)
    keys.add_rotations(moved.rotations())
    assert keys.decrypt(fv.evaluate(moved)) == [3, 0, 0]


def test_the_rows_swap(client):
    keys, values = ciphermill.FvKeys.generate("seal-4096", rotations=[0]), list(range(4096))
    fv = client.fv(keys)
    swapped = fv.input(keys.encrypt(values)).rotate_columns()
    assert keys.decrypt(fv.evaluate(swapped)) == values[2048:] + values[:2048]


def test_lengths_and_values_are_checked_before_anything_is_sent(fv, keys):
    x = fv.input(keys.encrypt([1, 2, 3]))
    for other in ([1, 2], fv.input(keys.encrypt([1, 2]))):
        with pytest.raises(ciphermill.InvalidInputError, match="do not line up"):
            x + other
    with pytest.raises(ciphermill.InvalidInputError, match="integers"):
        x * 1.5


def test_weak_parameters_say_so_at_key_generation_and_in_the_job(client):
    with pytest.warns(ciphermill.CiphermillWarning, match="bits of security"):
        keys = ciphermill.FvKeys.generate("hepcloud-toy")
    half_adder = b"2 4\n2 1 1\n1 2\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n"
    wires = [keys.encrypt([0, 0, 1, 1]), keys.encrypt([0, 1, 0, 1])]
    with pytest.warns(ciphermill.CiphermillWarning, match="bits of security"):
        outputs = client.fv(keys).evaluate_bristol(half_adder, wires)
    assert list(map(keys.decrypt, outputs)) == [[0, 1, 1, 0], [0, 0, 0, 1]]


def test_saved_keys_load_and_the_public_half_encrypts(keys, tmp_path):
    keys.save(tmp_path)
    assert (tmp_path / "secret.key").stat().st_mode & 0o077 == 0
    with pytest.raises(ciphermill.InvalidInputError, match="never overwritten"):
        keys.save(tmp_path)
    whole = ciphermill.FvKeys.load(tmp_path)
    (tmp_path / "secret.key").unlink()
    public = ciphermill.FvKeys.load(tmp_path)
    assert whole.decrypt(public.encrypt([5, -5]), signed=True) == [5, -5]
    with pytest.raises(ciphermill.InvalidInputError, match=r"no secret\.key"):
        public.decrypt(public.encrypt([1]))
