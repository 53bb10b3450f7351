"""What a ring engine must know of a scheme's parameters."""

import math

MIN_DEGREE = 16
MAX_DEGREE = 32768
MAX_PRIMES = 64
MAX_PRIME_BITS = 60
MAX_PARTS = 16


class RingParams:
    """The ring Z[x]/Φ_m, of degree n, and its primes. A scheme's parameters extend this class.

    A polynomial at *level* k has residues modulo `primes[:k]`. Key switching cuts a polynomial
    into digits, each its residue modulo the product of `digit_primes` consecutive primes (the
    last digit may have fewer), and divides by `special_prime` afterwards if there is one.

    SEAL's rings have m = 2n, one prime a digit, and primes ≡ 1 mod 2n. In other rings m is odd
    and squarefree, n is a power of two, there is no special prime, and primes are ≡ 1 mod 4n so
    that an unreduced product fits one transform.
    """

    n: int
    m: int
    primes: tuple[int, ...]
    special_prime: int | None
    digit_primes: int

    @property
    def negacyclic(self) -> bool:
        """Whether the ring is x^n + 1."""
        return self.m == 2 * self.n

    @property
    def key_primes(self) -> tuple[int, ...]:
        """The primes that keys have residues for."""
        return self.primes if self.special_prime is None else (*self.primes, self.special_prime)

    @property
    def switches_keys(self) -> bool:
        return self.special_prime is not None or not self.negacyclic

    @property
    def top_level(self) -> int:
        """The level of a fresh ciphertext."""
        return len(self.primes)

    def modulus(self, level: int) -> int:
        return math.prod(self.primes[:level])

    def digits(self, level: int) -> list[slice]:
        """Which primes make up each digit of a polynomial at this level."""
        step = self.digit_primes
        return [slice(i, min(i + step, level)) for i in range(0, level, step)]


class RingWithPlainModulus(RingParams):
    """The parameters of a scheme whose plaintexts are polynomials modulo t."""

    t: int
