"""The tables that `native` keeps for a key in frequent use, against Python's integers."""

import hashlib
import random
from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.backends.native.integer import NativeIntegerEngine
from ciphermill_core.bigint import stream
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError, CancelledError
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import InMemory, Inputs
from ciphermill_core.evaluator.operations import integer_common
from ciphermill_core.evaluator.operations.cnt_encrypt import CntEncrypt, CntEncryptRequest
from ciphermill_core.integer import cmnt, cnt, formats
from ciphermill_core.integer.params import CMNT, CNT
from ciphermill_core.summary import Summary
from tests.support.integers import EVERY_PATH, chi, engine, keys, number

ROOM = 1 << 30
SCHEMES = {"cnt": cnt, "cmnt": cmnt}
each_scheme = pytest.mark.parametrize("scheme", SCHEMES)


def with_room(scheme, room=ROOM, **changes):
    """A copy of the key, with no tables yet."""
    key = replace(keys(scheme)[1], **changes)
    key.tables.room = room
    return key


def encrypt(scheme, key, count, name="native", control=None, **options):
    bits, control = [index % 2 for index in range(count)], control or Control()
    found = SCHEMES[scheme].encrypt(engine(name), key, bits, control, **options)
    return [ciphertext.value for ciphertext in found]


def make_table(scheme, key):
    encrypt(scheme, key, SCHEMES[scheme].TABLE_AFTER_BITS)


@pytest.mark.parametrize("name", [*EVERY_PATH[1:], "native"])
@pytest.mark.parametrize("rows", [0, 1, 2, 11])
def test_sums_from_a_table(name, rows):
    terms, rng = SeededIntegers(bytes(range(16)), 30_001, 5, 99), np.random.default_rng(rows)
    corrections = rng.integers(0, 256, (terms.count, 20), np.uint8)
    multipliers = rng.integers(0, 256, (rows, terms.count, 61), np.uint8)
    xs = [chi(terms.seed, 5 + i, terms.bits) - number(d) for i, d in enumerate(corrections)]
    expected = [sum(number(b) * x for b, x in zip(row, xs, strict=True)) for row in multipliers]
    for table in (
        engine(name).seeded_table(terms, corrections, 61, Control()),
        engine(name).table(list(map(mpz, xs)), terms.bits, 61, Control()),
    ):
        assert table.sums(multipliers, Control()) == expected
        assert table.nbytes == engine(name).table_bytes(terms.count, terms.bits, 61)


def test_a_table_refuses_what_it_was_not_made_for():
    with pytest.raises(ValueError, match="too long"):
        engine().table([mpz(1) << 64], 64, 4, Control())
    with pytest.raises(ValueError, match="no table"):
        engine().table([], 64, 4, Control())
    table = engine().table([mpz(3), mpz(5)], 64, 4, Control())
    for shape in (1, 2, 5), (1, 3, 4):
        with pytest.raises(ValueError, match="other multipliers"):
            table.sums(np.ones(shape, np.uint8), Control())


@pytest.mark.parametrize(
    ("scheme", "options"), [("cnt", {}), ("cnt", {"low_weight": True}), ("cmnt", {})]
)
def test_the_same_randomness_gives_the_ciphertexts_of_gmpy2(scheme, options, monkeypatch):
    key = with_room(scheme)
    make_table(scheme, key)
    assert key.tables.nbytes

    def replayed(name):
        """One stream of bytes, however it is cut into calls."""
        data, noises = [hashlib.shake_128().digest(10**6)], random.Random(0)

        def fill(out, *_):
            out[:], data[0] = np.frombuffer(data[0], np.uint8, len(out)), data[0][len(out) :]

        def random_numbers(shape, bits):
            with monkeypatch.context() as patch:
                patch.setattr(stream, "fill", fill)
                return draw(shape, bits)

        monkeypatch.setattr(stream, "random_numbers", random_numbers)
        monkeypatch.setattr(stream, "random_noise", noises.getrandbits)
        control = Control()
        values = encrypt(scheme, key, 3, name, control, **options)
        assert control.progress == 1
        return values

    draw = stream.random_numbers
    assert replayed("native") == replayed("gmpy2")


@each_scheme
def test_every_bit_from_a_table_has_its_own_multipliers(scheme, monkeypatch):
    key, rows, sum_residues = with_room(scheme), [], engine("native").sum_residues
    make_table(scheme, key)

    def watched(weights, multipliers, prime):
        rows.extend(row.tobytes() for row in multipliers)
        return sum_residues(weights, multipliers, prime)

    monkeypatch.setattr(engine("native"), "sum_residues", watched)
    for count in 1, 1, 66:
        encrypt(scheme, key, count)
    assert len(rows) == len(set(rows)) == 68


@each_scheme
def test_a_table_is_made_once_it_pays_and_only_with_room(scheme):
    key, worth = with_room(scheme), SCHEMES[scheme].TABLE_AFTER_BITS
    before = key.nbytes
    encrypt(scheme, key, worth - 1)
    assert key.nbytes == before
    encrypt(scheme, key, 1)
    size = key.nbytes - before
    assert size > key.params.gamma * 144 // 8
    encrypt(scheme, key, 1)
    assert key.nbytes == before + size
    cramped = with_room(scheme, size - 2000)
    make_table(scheme, cramped)
    assert cramped.nbytes == before


def test_which_tables_fit():
    def megabytes(size):
        return size and round(size, -6) // 10**6

    def of_cnt(params):
        return engine().table_bytes(params.tau, params.gamma, -(-params.alpha // 8))

    def of_cmnt(params):
        return engine().factors_bytes(params.beta, params.gamma, params.gamma + 80)

    assert megabytes(of_cnt(CNT["small"])) < 100
    assert ROOM < of_cnt(CNT["medium"]) < 2 * ROOM
    assert of_cnt(CNT["large"]) is None
    assert [megabytes(of_cmnt(CMNT[size])) for size in ("medium", "large")] == [138, 1292]


@pytest.mark.parametrize("name", [*EVERY_PATH[1:], "native"])
def test_sums_with_kept_factors(name):
    rng = random.Random(0)
    numbers = [(1 << 40_001) - 1, 0, rng.getrandbits(40_001), 5]
    factors = engine(name).factors(list(map(mpz, numbers)), 40_001, 50_000, Control())
    for values in [(1 << 50_000) - 1] * 4, [0, 1, rng.getrandbits(50_000), rng.getrandbits(99)]:
        expected = sum(a * b for a, b in zip(values, numbers, strict=True))
        assert factors.sum(list(map(mpz, values)), Control()) == expected
    with pytest.raises(ValueError, match="other factors"):
        factors.sum([mpz(1) << 50_000] * 4, Control())
    with pytest.raises(ValueError, match="other factors"):
        engine(name).factors([mpz(1) << 40_008], 40_001, 50_000, Control())


def test_a_larger_cmnt_key_keeps_its_factors(monkeypatch):
    monkeypatch.setattr(cmnt, "TABLE_SIZES", ())
    monkeypatch.setattr(stream, "random_noise", lambda _: 1)
    multipliers = stream.random_numbers((CMNT["toy"].beta,) * 2, CMNT["toy"].alpha)
    monkeypatch.setattr(stream, "random_numbers", lambda *_: multipliers)
    key = with_room("cmnt")
    encrypt("cmnt", key, cmnt.FACTORS_AFTER_BITS - 1)
    assert key.tables.nbytes == 0
    assert encrypt("cmnt", key, 2) == encrypt("cmnt", key, 2, "gmpy2")
    assert key.tables.nbytes > key.params.beta * key.params.gamma // 8


@pytest.mark.parametrize(("size", "makes_table"), [("small", True), ("large", False)])
def test_a_job_that_would_make_a_table_is_estimated_to_take_longer(size, makes_table):
    key = InMemory(b"", Summary("public_key", "cnt", size), "key")

    def shared_s(count):
        request = CntEncryptRequest.model_construct(public_key="key", bits="1" * count)
        return CntEncrypt().estimate(request, Inputs({"key": key}, Cache(0))).shared_s

    assert (shared_s(cnt.TABLE_AFTER_BITS) > shared_s(cnt.TABLE_AFTER_BITS - 1)) == makes_table


def test_the_cache_counts_a_table_and_drops_keys_to_make_room():
    stored = formats.save_public_key(keys()[1])
    operands = {name: InMemory(stored, Summary(), name) for name in "abc"}
    size = engine().table_bytes(CNT["toy"].tau, CNT["toy"].gamma, 117)

    def use(inputs, name, count):
        with integer_common.key_with_tables(inputs, name, integer_common.load_cnt_key) as key:
            encrypt("cnt", key, count)
        return key.tables.nbytes

    inputs = Inputs(operands, Cache(5 * size // 2))
    assert [use(inputs, name, cnt.TABLE_AFTER_BITS) for name in "abc"] == [size] * 3
    assert [use(inputs, name, 1) for name in "cba"] == [size, size, 0]
    assert use(Inputs(operands, Cache(2 * size - 2)), "a", cnt.TABLE_AFTER_BITS) == 0


@each_scheme
def test_a_wrong_table_is_blamed_on_the_backend_and_a_wrong_residue_on_the_key(scheme):
    class Wrong(NativeIntegerEngine):
        def table(self, terms, *rest):
            return super().table([terms[0].bit_flip(9999), *terms[1:]], *rest)

        def seeded_table(self, terms, corrections, *rest):
            return super().seeded_table(terms, corrections[::-1], *rest)

    bits = [1] * SCHEMES[scheme].TABLE_AFTER_BITS
    with pytest.raises(BackendFaultError):
        list(SCHEMES[scheme].encrypt(Wrong(1, EVERY_PATH[-1]), with_room(scheme), bits, Control()))
    residues = keys(scheme)[1].residues.copy()
    residues[5] ^= np.uint64(1)
    with pytest.raises(BadInputError, match="element 5"):
        make_table(scheme, with_room(scheme, residues=residues))


@each_scheme
def test_a_cancelled_table_is_not_tried_again_at_once(scheme):
    key, control = with_room(scheme), Control()
    control.cancel()
    with pytest.raises(CancelledError):
        encrypt(scheme, key, 64, control=control)
    encrypt(scheme, key, 1)
    assert key.tables.nbytes == 0
    make_table(scheme, key)
    assert key.tables.nbytes
