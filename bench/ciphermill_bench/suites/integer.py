"""CNT, CMNT and long products. Keys are made without their search for primes, which is slow."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from gmpy2 import mpz, xmpz

from ciphermill_bench.cases import Case
from ciphermill_bench.contenders import Contender, Sample
from ciphermill_bench.context import Bench
from ciphermill_bench.targets import Target, faster, two_threads
from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.names import BackendName
from ciphermill_core.backends.native import NativeBackend
from ciphermill_core.control import Control
from ciphermill_core.integer import cmnt, cnt, noise
from ciphermill_core.integer.baseline import Timer
from ciphermill_core.integer.keygen import ParamsT, unsafe_keys_for_timing
from ciphermill_core.integer.keys import Ciphertext, PublicKey, SecretKey
from ciphermill_core.integer.multiply import multiply
from ciphermill_core.integer.params import BOXES, CMNT, CNT, SIZES, CntParams
from ciphermill_core.integer.plain import masked
from ciphermill_core.integer.recrypt import recrypt
from ciphermill_core.integer.tables import TABLE_SIZES

_BATCH = 64
# The most bits of expanded key, times the bits encrypted, that gmpy2 and the rest are given whole.
_WHOLE_ON_GMPY2 = 1 << 34
_WHOLE = 1 << 40
# What a key's tables may take by default, and with a cache of 4 GiB.
_ROOM = 1 << 30
_MORE_ROOM = 2 << 30
_LARGE_CACHE = "with a cache of 4 GiB"
_NO_TABLE = "with no table"
_LOW_WEIGHT = "low weight"
_EXPANDED = "gmpy2 with the key expanded"


@cache
def _keys(params: ParamsT) -> tuple[SecretKey, PublicKey[ParamsT]]:
    backend = GmpBackend() if NativeBackend.missing() else NativeBackend(2)
    return unsafe_keys_for_timing(params, backend.integers())


def _in_frequent_use(key: PublicKey[ParamsT], room: int) -> PublicKey[ParamsT]:
    """A copy with room for its tables, as a job's key has."""
    copy = replace(key)
    copy.tables.room = room
    return copy


def _once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _scaled(backend: Backend, seconds: Callable[[Timer], float], operations: int = 1) -> Contender:
    timer = Timer(backend.integers(), _once)
    return Contender(
        backend.name,
        lambda: Sample(seconds=seconds(timer)),
        None,
        operations=operations,
        basis="scaled",
        note="timed on the first terms of the sum, and scaled to all",
    )


def _decrypts(secret: SecretKey, bits: Sequence[int], noise_bits: float, values: list[mpz]) -> bool:
    found = (Ciphertext(secret.params, secret.fingerprint, value, noise_bits) for value in values)
    return list(map(secret.decrypt, found)) == list(bits)


def _cnt(
    size: str, count: int, low_weight: bool, backend: Backend, *, room: int = _ROOM
) -> Contender:
    params: CntParams = replace(CNT[size], secret_bits=BOXES)
    (secret, key), bits = _keys(params), [index.bit_count() % 2 for index in range(1, count + 1)]
    work = count * params.tau * params.gamma
    if backend.name == "gmpy2" and work > _WHOLE_ON_GMPY2:
        return _scaled(
            backend, lambda t: t.cnt_encrypt(key, low_weight=low_weight, bits=count), count
        )
    terms, engine = min(params.tau, params.tau * _WHOLE // work), backend.integers()
    if backend.name == "native":
        key = _in_frequent_use(key, room)
        cnt.table(engine, key, cnt.TABLE_AFTER_BITS, Control())
    contender = Contender(
        backend.name,
        lambda: cnt.encrypt_pass(engine, key, bits, terms, low_weight, Control()),
        partial(_decrypts, secret, bits, noise.fresh(params)),
        operations=count * terms / params.tau,
    )
    if terms == params.tau:
        return contender
    note = f"timed on {terms} of the {params.tau} terms, and scaled with its fixed costs"
    return replace(contender, basis="scaled", note=note)


def _beside_expanded(count: int, bench: Bench) -> list[Contender]:
    """The small key fits in memory whole, so a plain loop need not draw it from its seed."""
    params: CntParams = replace(CNT["small"], secret_bits=BOXES)
    (secret, key), rng = _keys(params), random.Random(0)
    elements: list[mpz] = list(map(key.elements(0, params.tau).expand, range(params.tau)))

    def encrypt() -> list[mpz]:
        total = xmpz()
        for element in elements:
            total += element * mpz(rng.getrandbits(params.alpha))
        return [((total.make_mpz() << 1) + masked(1, params)) % key.x0]

    check = partial(_decrypts, secret, [1], noise.fresh(params))
    loop = Contender(_EXPANDED, encrypt, check, note="one bit at a time, and with no residue check")
    return [*bench.on_backends(partial(_cnt, "small", count, False), ["native"]), loop]


def _cmnt(size: str, backend: Backend, *, room: int = _ROOM) -> Contender:
    (secret, key), engine = _keys(CMNT[size]), backend.integers()
    if room and backend.name == "native":
        key = _in_frequent_use(key, room)
        bits = cmnt.TABLE_AFTER_BITS if size in TABLE_SIZES else cmnt.FACTORS_AFTER_BITS
        list(cmnt.encrypt(engine, key, [0] * bits, Control()))
    assert key.divisor
    return Contender(
        backend.name,
        lambda: [each.value for each in cmnt.encrypt(engine, key, [1], Control())],
        partial(_decrypts, secret, [1], noise.fresh(key.params)),
    )


def _recrypt(size: str, backend: Backend) -> Contender:
    (secret, key), engine = _keys(replace(CNT[size], tau=1)), backend.integers()
    assert key.divisor
    value = secret.encrypt(1, key.x0).value
    return Contender(
        backend.name,
        lambda: recrypt(engine, key, [value], Control()),
        partial(_decrypts, secret, [1], noise.recrypted(key.params)),
    )


def _product(bits: int, reduced: bool, bench: Bench) -> list[Contender]:
    a, b, modulus = (mpz(random.Random(i).getrandbits(bits)).bit_set(bits - 1) for i in range(3))
    results: list[mpz] = []

    def agrees(result: mpz) -> bool:
        """With the first result, which is gmpy2's. A reference of its own would take seconds."""
        results[:] = results or [result]
        return bool(result == results[0])

    def make(backend: Backend) -> Contender:
        run = partial(multiply, backend.integers(), a, b, modulus if reduced else None, Control())
        return Contender(backend.name, run, agrees)

    return bench.on_backends(make, ("gmpy2", "native", "fpga"), _threads(not reduced))


def _threads(two: bool) -> tuple[int, ...]:
    return (1, 2) if two else (1,)


def _case(
    operation: str,
    size: str,
    make: Callable[[Backend], Contender],
    goal: float,
    variant: str = "",
    *,
    parallel: bool = False,
) -> Case:
    """Toy has no target, and is the size that the simulated overlay runs."""
    plain_cnt = (operation, variant) == ("cnt.encrypt", "")
    names: list[BackendName] = ["native", "gmpy2", "fpga"]
    if size == "toy" and operation == "cnt.encrypt" and variant in ("", _LOW_WEIGHT):
        names.append("fpga-sim")
    targets: list[Target] = [faster("gmpy2", goal)] if goal and size != "toy" else []
    return Case(
        operation,
        size,
        lambda bench: bench.on_backends(make, names, _threads(parallel)),
        variant,
        targets + [two_threads()] * parallel,
        default=plain_cnt and size in ("toy", "small"),
        effort=0.3 if size == "toy" else 3 if parallel else 0.8,
    )


def _cases_at(size: str) -> list[Case]:
    one, batch = partial(_cnt, size, 1, False), partial(_cnt, size, _BATCH, False)
    cases = [
        _case("cnt.encrypt", size, one, 8, parallel=size in ("medium", "large")),
        _case("cnt.encrypt", size, batch, 50, f"each of {_BATCH}", parallel=size != "toy"),
        _case(
            "cnt.encrypt", size, partial(_cnt, size, 1, True), 8 * (size == "small"), _LOW_WEIGHT
        ),
        _case("cmnt.encrypt", size, partial(_cmnt, size), 8),
    ]
    if size == "small":
        cases += [
            _case("cnt.encrypt", size, partial(one, room=0), 3, _NO_TABLE),
            _case(
                "cnt.encrypt",
                size,
                partial(batch, room=0),
                20,
                f"each of {_BATCH}, {_NO_TABLE}",
            ),
            _case("cmnt.encrypt", size, partial(_cmnt, size, room=0), 3, _NO_TABLE),
        ]
    if size == "medium":
        cases += [
            _case("cnt.encrypt", size, partial(one, room=_MORE_ROOM), 8, _LARGE_CACHE),
            _case(
                "cnt.encrypt",
                size,
                partial(batch, room=_MORE_ROOM),
                50,
                f"each of {_BATCH}, {_LARGE_CACHE}",
            ),
            _case("cmnt.encrypt", size, partial(_cmnt, size, room=0), 0, _NO_TABLE),
        ]
    if size == "large":
        return cases
    return [*cases, _case("cnt.recrypt", size, partial(_recrypt, size), 8 * (size == "small"))]


CASES = [case for size in SIZES for case in _cases_at(size)] + [
    Case(
        "int.multiply",
        size,
        partial(_product, bits, reduced),
        "with a modulus" * reduced,
        [faster("gmpy2", 2)],
        # At 2^28 the first run maps its memory, so take enough for the median to pass it by.
        effort=2.5 if bits == 1 << 28 else 0.6,
    )
    for size, bits in (("10^6 bits", 10**6), ("2^24 bits", 1 << 24), ("2^28 bits", 1 << 28))
    for reduced in (False, True)
]
CASES += [
    Case("cnt.encrypt", "small", partial(_beside_expanded, count), name, [faster(_EXPANDED, goal)])
    for count, name, goal in (
        (1, "beside an expanded key", 4),
        (_BATCH, f"each of {_BATCH}, beside an expanded key", 20),
    )
]
