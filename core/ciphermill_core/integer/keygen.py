"""Key generation, for both schemes."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeAlias, TypeVar

import gmpy2
import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, SeededIntegers
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.control import Control
from ciphermill_core.integer.keys import PublicKey, SecretKey
from ciphermill_core.integer.params import BOXES, CHECK_PRIME_BITS, CntParams, Params

# Smaller factors of q_0 could be found.
FACTOR_BITS = 512

ParamsT = TypeVar("ParamsT", bound=Params)
Progress: TypeAlias = Callable[[float], None]
_MultipleOf: TypeAlias = Callable[[mpz, int, Progress], mpz]


def generate_keys(
    params: ParamsT, engine: IntegerEngine, progress: Progress = lambda _: None
) -> tuple[SecretKey, PublicKey[ParamsT]]:
    """A new pair of keys. `engine` sees p, so it must run on the owner's machine.

    `progress` is called on this thread, with the share of the work that is done.
    """
    return _generate(params, engine, progress, _multiple_of)


def unsafe_keys_for_timing(
    params: ParamsT, engine: IntegerEngine
) -> tuple[SecretKey, PublicKey[ParamsT]]:
    """Keys that work and cost as real ones do, but are quick to make: q_0 is any odd number."""

    def any_multiple(p: mpz, bits: int, _: Progress) -> mpz:
        least = int((mpz(1) << bits - 1) // p) + 1
        return p * mpz(least + secrets.randbelow(least - 2)).bit_set(0)

    return _generate(params, engine, lambda _: None, any_multiple)


def _generate(
    params: ParamsT, engine: IntegerEngine, progress: Progress, multiple_of: _MultipleOf
) -> tuple[SecretKey, PublicKey[ParamsT]]:
    p = stream.random_prime(params.eta)
    check_prime = stream.random_prime(CHECK_PRIME_BITS)
    seed = secrets.token_bytes(stream.SEED_BYTES)
    terms = SeededIntegers(seed, params.gamma, 0, params.elements)
    x0, chi_residues = _modulus_and_residues(
        p, terms, p * check_prime, engine, progress, multiple_of
    )

    noises = [stream.random_noise(params.rho) for _ in range(params.elements)]
    y_offset = mpz(0)
    if isinstance(params, CntParams):
        size = params.box_size
        chosen = [box * size + secrets.randbelow(size) for box in range(BOXES)]
        for i in range(params.secret_bits):
            noises[params.tau + i] = 2 * noises[params.tau + i] + (i in chosen)
        y_offset = _y_offset(params, p, seed, chosen)

    deltas = [_correction(params, p, chi, r) for chi, r in zip(chi_residues, noises, strict=True)]
    residues = [
        int((chi - delta) % check_prime) for chi, delta in zip(chi_residues, deltas, strict=True)
    ]
    corrections = limbs.to_rows(deltas, limbs.byte_length(params.correction_bits))
    public = PublicKey(
        params, x0, seed, corrections, int(check_prime), np.array(residues, np.uint64), y_offset
    )
    progress(1.0)
    return SecretKey(params, public.fingerprint, p), public


def _modulus_and_residues(
    p: mpz,
    terms: SeededIntegers,
    modulus: mpz,
    engine: IntegerEngine,
    progress: Progress,
    multiple_of: _MultipleOf,
) -> tuple[mpz, list[mpz]]:
    """x_0, and each χ_i modulo `modulus`: the two long tasks, side by side."""
    control = Control()
    control.begin(terms.count)
    with ThreadPoolExecutor(1) as pool:
        residues = pool.submit(engine.seeded_residues, terms, modulus, control)
        try:
            x0 = multiple_of(p, terms.bits, lambda done: progress((done + control.progress) / 2))
            while wait([residues], timeout=0.1).not_done:
                progress((1 + control.progress) / 2)
        finally:
            control.cancel()
    return x0, residues.result()


def _multiple_of(p: mpz, bits: int, progress: Progress) -> mpz:
    """p times random primes of at least `FACTOR_BITS` bits, with exactly `bits` bits."""
    factors = [p]
    length = gmpy2.log2(p)
    while length < bits - 2 * FACTOR_BITS - 2:
        factors.append(stream.random_prime(FACTOR_BITS))
        length += gmpy2.log2(factors[-1])
        if len(factors) % 64 == 0:
            progress(float(length) / bits)
    while len(factors) > 1:
        odd_one = factors[-1:] * (len(factors) % 2)
        factors = [a * b for a, b in zip(factors[::2], factors[1::2], strict=False)] + odd_one
    least = int((mpz(1) << bits - 1) // factors[0]) + 1
    return factors[0] * stream.prime_between(least, 2 * least - 2)


def _correction(params: Params, p: mpz, chi: mpz, noise: int) -> mpz:
    """δ with χ − δ ≡ noise modulo p. A random multiple of p in it hides the size of p."""
    multiples = int((mpz(1) << params.security_bits + params.eta) // p)
    return (chi - mpz(noise)) % p + mpz(secrets.randbelow(multiples)) * p


def _y_offset(params: CntParams, p: mpz, seed: bytes, chosen: list[int]) -> mpz:
    """2^κ times the y that brings the chosen y_i to 1/p modulo 2."""
    bits = params.kappa + 1
    drawn = sum(stream.expand(seed, params.elements + i, bits) for i in chosen)
    return gmpy2.f_mod_2exp((mpz(1) << params.kappa) // p - drawn, bits)
