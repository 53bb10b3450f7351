"""Keys that the SDK makes, and encryption and decryption under them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, SupportsIndex, TypeVar
from warnings import warn

import numpy as np

from ciphermill import _sources
from ciphermill._errors import CiphermillWarning, InvalidInputError, translated
from ciphermill._progress import progress_bar
from ciphermill._rlwe.values import integers, is_list, whole_number
from ciphermill._sources import FilePath, Source
from ciphermill_core.bgv import secret as bgv
from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.fv import secret as fv
from ciphermill_core.rlwe import formats, slots
from ciphermill_core.rlwe import rotations as galois
from ciphermill_core.rlwe.named import named_params, primes_of_sizes
from ciphermill_core.rlwe.params import RlweParams, SchemeName, seal_params
from ciphermill_core.rlwe.secret import PublicKey, SecretKey
from ciphermill_core.rlwe.security import security_bits, security_warning
from ciphermill_core.seal.container import Flavour
from ciphermill_core.summary import wrong_scheme

FILES = {
    "params": "params.bin",
    "public_key": "public.key",
    "relin_keys": "relin.key",
    "galois_keys": "galois.key",
}
# The first version that keeps BGV in NTT form. SEAL 4.1 and 4.4 load it.
_BGV_FLAVOUR = Flavour("4.1")

KeysT = TypeVar("KeysT", bound="Keys")


@dataclass(frozen=True)
class Ciphertext:
    """An encrypted vector of `length` values, in as many ciphertexts as that takes."""

    chunks: tuple[bytes, ...] = field(repr=False)
    length: int
    # The tag of its key set, and for a result the noise estimate of each chunk.
    _key: int | None = field(default=None, repr=False, compare=False)
    _budgets: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    # The shape that the values are decrypted in, if it is not that of a flat list.
    _shape: tuple[int, ...] | None = field(default=None, repr=False, compare=False)
    # Whether the values are a polynomial's coefficients, and not in slots.
    _coefficients: bool = field(default=False, repr=False, compare=False)
    # Whether the slots past the values hold zero. A changed copy does not inherit this.
    _padded: bool = field(default=False, init=False, repr=False, compare=False)

    def __bytes__(self) -> bytes:
        """The one ciphertext, as a file holds it."""
        if len(self.chunks) != 1:
            raise InvalidInputError("many-chunks", "this vector takes several `chunks`")
        return self.chunks[0]


class Keys:
    """What the key sets of FV, BGV and CKKS have in common."""

    _SCHEME: ClassVar[SchemeName]

    def __init__(
        self,
        secret: SecretKey | None,
        params: bytes,
        public_key: bytes | None = None,
        relin_keys: bytes | None = None,
        galois_keys: bytes | None = None,
    ) -> None:
        self._secret, self._params = secret, load_params(params, self._SCHEME)
        self.params, self.public_key = params, public_key
        self.relin_keys, self.galois_keys = relin_keys, galois_keys

    @classmethod
    def _chosen(
        cls, params: str | bytes, prime_bits: Iterable[int] | None, t: int | None = None
    ) -> RlweParams:
        """The named or saved parameters, with other primes or another t if they are given."""
        if isinstance(params, str):
            chosen = named_params(params, cls._SCHEME)
        else:
            chosen = load_params(params, cls._SCHEME)
        primes, t = chosen.key_primes, chosen.t if t is None else t
        if prime_bits is not None:
            _require_seal_ring(chosen, "the primes are fixed")
            primes = primes_of_sizes(chosen.n, _whole_numbers(prime_bits, "`prime_bits`"))
        elif t == chosen.t:
            return chosen
        _require_seal_ring(chosen, "t is always 2")
        return seal_params(chosen.n, primes, whole_number(t, "`t`"), cls._SCHEME)

    @classmethod
    def _generate(
        cls: type[KeysT],
        chosen: RlweParams,
        rotations: Iterable[int] | Literal["all"],
        galois_elements: Iterable[int],
    ) -> KeysT:
        if weakness := security_warning(chosen):
            warn(weakness, CiphermillWarning, stacklevel=4)
        secret = SecretKey.generate(chosen)
        keys = cls(secret, b"".join(formats.save_params(chosen)))
        keys.public_key = b"".join(formats.save_public_key(secret.public_key(), chosen))
        if chosen.switches_keys:
            with progress_bar("making keys") as show:
                keys.relin_keys = b"".join(formats.save_relin_key(secret.relin_key(show), chosen))
        keys.add_rotations(rotations)
        keys.add_galois_elements(galois_elements)
        return keys

    @classmethod
    @translated()
    def load(cls: type[KeysT], directory: FilePath) -> KeysT:
        """Read `params.bin`, and whichever of the files that `save` writes are beside it."""
        folder = Path(directory)
        params = bytes(_sources.read(folder / FILES["params"]))
        keys = cls(None, params)
        for name, file in FILES.items():
            if (folder / file).exists():
                setattr(keys, name, bytes(_sources.read(folder / file)))
        if (folder / "secret.key").exists():
            words = formats.load_secret_key(_sources.read(folder / "secret.key"), keys._params)
            keys._secret = SecretKey.from_words(keys._params, words)
        return keys

    @translated()
    def save(self, directory: FilePath) -> list[Path]:
        """Write `secret.key`, `public.key`, `relin.key`, `galois.key` and `params.bin`.

        Returns their paths. Never overwrites.
        """
        files = [(file, getattr(self, name)) for name, file in FILES.items()]
        if self._secret is not None:
            secret = b"".join(formats.save_secret_key(self._secret.words, self._params))
            files.insert(0, ("secret.key", secret))
        return _sources.write_keys(directory, [(name, data) for name, data in files if data])

    @property
    def slots(self) -> int:
        """How many values one ciphertext holds."""
        return slots.count(self._params)

    @property
    def top_level(self) -> int:
        """How many primes a fresh ciphertext has."""
        return self._params.top_level

    @property
    def security_bits(self) -> int:
        """128 for sets within the Homomorphic Encryption Standard, and a rough estimate below."""
        return security_bits(self._params)

    @translated()
    def add_rotations(self, rotations: Iterable[int] | Literal["all"]) -> None:
        """Add Galois keys for these left rotations, where 0 swaps the rows or conjugates.

        "all" is SEAL's default set, from which the service composes any rotation.
        """
        params, n = self._params, self._params.n
        if isinstance(rotations, str) and rotations != "all":
            raise InvalidInputError(
                "not-integers", f'rotations are a list of integers or "all", not {rotations!r}'
            )
        steps = galois.default_rotations(n) if isinstance(rotations, str) else rotations
        wanted = [whole_number(step, "a rotation") for step in steps]
        if not wanted:
            return
        _require_seal_ring(params, "slots do not rotate")
        self._add_galois_keys({galois.key_element(n, rotation) for rotation in wanted})

    @translated()
    def add_galois_elements(self, elements: Iterable[int]) -> None:
        """Add Galois keys for the maps from x to x^element. An element is odd and below 2n.

        A handle's `galois_elements` names those that it needs.
        """
        wanted = _whole_numbers(elements, "the Galois elements")
        if not wanted:
            return
        _require_seal_ring(self._params, "there are no Galois keys")
        order = 2 * self._params.n
        for element in wanted:
            if element % 2 == 0 or not 0 < element < order:
                raise InvalidInputError(
                    "invalid-params",
                    f"the Galois element {element} is not an odd number from 1 to {order - 1}",
                )
        self._add_galois_keys(set(wanted))

    def _add_galois_keys(self, wanted: set[int]) -> None:
        """Keys that exist stay as they are, and the identity needs none."""
        params = self._params
        keys = formats.load_galois_keys(self.galois_keys, params) if self.galois_keys else {}
        elements = sorted(wanted - {1, *keys})
        with progress_bar("making Galois keys") as show:
            for done, element in enumerate(elements, 1):
                keys[element] = self._require_secret().galois_key(element)
                show(done / len(elements))
        self.galois_keys = b"".join(formats.save_galois_keys(keys, params, formats.DEFAULT))

    def _encrypt(
        self, values: Sequence[Any], encrypt: Callable[[Sequence[Any]], list[Buffer]]
    ) -> Ciphertext:
        """`encrypt` gives the file for one ciphertext's worth of values."""
        size = slots.require(self._params)
        starts = range(0, max(len(values), 1), size)
        chunks = (b"".join(encrypt(values[start : start + size])) for start in starts)
        ciphertext = Ciphertext(tuple(chunks), len(values), self._tag)
        object.__setattr__(ciphertext, "_padded", True)
        return ciphertext

    def _chunks(self, ciphertext: Ciphertext | Source) -> Iterator[tuple[Words, float]]:
        """Each ciphertext's words and scale."""
        for chunk in ciphertext.chunks if isinstance(ciphertext, Ciphertext) else [ciphertext]:
            yield formats.load_with_scale(_sources.read(chunk), self._params)

    @cached_property
    def _tag(self) -> int | None:
        """The public key's first coefficient, which tells this key set from others."""
        if self.public_key is None:
            return None
        return int(formats.load_public_key(self.public_key, self._params).flat[0])

    @cached_property
    def _public(self) -> PublicKey:
        if self.public_key is None:
            raise InvalidInputError("missing-key", "encryption needs public.key or secret.key")
        return PublicKey(self._params, formats.load_public_key(self.public_key, self._params))

    def _require_secret(self) -> SecretKey:
        if self._secret is None:
            raise InvalidInputError("missing-key", "this key set has no secret.key")
        return self._secret


class _IntegerSlotKeys(Keys, ABC):
    """The keys of a scheme whose slots hold integers modulo t."""

    @classmethod
    @translated()
    def generate(
        cls: type[KeysT],
        params: str | bytes = "seal-8192",
        *,
        t: int | None = None,
        prime_bits: Iterable[int] | None = None,
        rotations: Iterable[int] | Literal["all"] = (),
        galois_elements: Iterable[int] = (),
    ) -> KeysT:
        """New keys for a named set or saved parameters, with another plaintext modulus if `t`.

        `prime_bits` replaces the set's primes by ones of these sizes, as SEAL would choose them.
        `rotations` is as for `add_rotations`, and `galois_elements` as for `add_galois_elements`.
        Warns if the set has less than 128-bit security.
        """
        return cls._generate(cls._chosen(params, prime_bits, t), rotations, galois_elements)

    @property
    def t(self) -> int:
        """The modulus of the values."""
        return self._params.t

    @translated()
    def encrypt(self, values: Iterable[SupportsIndex], *, coefficients: bool = False) -> Ciphertext:
        """Encrypt integers modulo t, one a slot. Unused slots hold zero.

        With `coefficients` they are those of one polynomial instead, lowest degree first, which
        any t allows. Warns of a value outside −t/2 to t − 1, which would decrypt as another.
        """
        params, reduced = self._params, integers(values, self.t)
        if not coefficients:
            return self._encrypt(reduced, lambda part: self._sealed(slots.encode(params, part)))
        if len(reduced) > params.n:
            raise InvalidInputError(
                "too-many-values", f"{len(reduced)} values do not fit in {params.n} coefficients"
            )
        plain = np.zeros(params.n, np.uint64)
        plain[: len(reduced)] = reduced
        sealed = b"".join(self._sealed(plain))
        return Ciphertext((sealed,), len(reduced), self._tag, _coefficients=True)

    @translated()
    def decrypt(
        self, ciphertext: Ciphertext | Source, *, signed: bool = False, coefficients: bool = False
    ) -> list[Any]:
        """The values, from 0 to t − 1, or around zero if `signed`. An array's are nested lists.

        With `coefficients` they are the polynomial's, lowest degree first. A file needs that said;
        a `Ciphertext` knows what it holds. Raises `InvalidInputError` if no noise budget is left,
        since the values would be garbage.
        """
        holds_coefficients = isinstance(ciphertext, Ciphertext) and ciphertext._coefficients
        in_slots = not (coefficients or holds_coefficients)
        values: list[int] = []
        for plain, budget in self._open(ciphertext):
            if budget == 0:
                raise InvalidInputError(
                    "no-noise-budget",
                    "this ciphertext has no noise budget left: the circuit was too deep for the "
                    "parameters, or it or its keys were made under another secret key",
                )
            values += (slots.decode(self._params, plain) if in_slots else plain).tolist()
        if signed:
            values = [v - self.t if 2 * v > self.t else v for v in values]
        if coefficients and not holds_coefficients:
            return values  # A length or a shape that counts slots says nothing of coefficients.
        return arranged(values, ciphertext)

    @translated()
    def noise_budget(self, ciphertext: Ciphertext | Source) -> int:
        """The bits of noise budget left, as SEAL counts them."""
        return min(budget for _, budget in self._open(ciphertext))

    @abstractmethod
    def _sealed(self, plain: Words) -> list[Buffer]:
        """The file of a plaintext's encryption."""

    @abstractmethod
    def _open(self, ciphertext: Ciphertext | Source) -> list[tuple[Words, int]]:
        """Each chunk's plaintext and noise budget."""


class FvKeys(_IntegerSlotKeys):
    """An FV key set. Make one with `generate` or `load`.

    `params`, `public_key`, `relin_keys` and `galois_keys` are bytes in SEAL's format, or in
    Ciphermill's own for HEPCloud's ring. A set without its secret key can still encrypt.
    """

    _SCHEME = "fv"

    def _sealed(self, plain: Words) -> list[Buffer]:
        words = fv.encrypt(self._secret or self._public, plain)
        return formats.save_ciphertext(words, self._params)

    def _open(self, ciphertext: Ciphertext | Source) -> list[tuple[Words, int]]:
        return [fv.decrypt(self._require_secret(), words) for words, _ in self._chunks(ciphertext)]


class BgvKeys(_IntegerSlotKeys):
    """A BGV key set, with the attributes and methods of `FvKeys`.

    Its ciphertexts are in SEAL 4.1's format.
    """

    _SCHEME = "bgv"

    def _sealed(self, plain: Words) -> list[Buffer]:
        words = bgv.encrypt(self._secret or self._public, plain)
        return formats.save_ciphertext(words, self._params, _BGV_FLAVOUR)

    def _open(self, ciphertext: Ciphertext | Source) -> list[tuple[Words, int]]:
        chunks = self._chunks(ciphertext)
        return [bgv.decrypt(self._require_secret(), words, int(scale)) for words, scale in chunks]


def arranged(values: list[Any], ciphertext: Ciphertext | Source) -> list[Any]:
    """All that a ciphertext decrypts to, cut to its length and put in its shape if it has them."""
    if not isinstance(ciphertext, Ciphertext):
        return values
    values = values[: ciphertext.length]
    if ciphertext._shape is not None:
        values = np.array(values, object).reshape(ciphertext._shape).tolist()
    return values


def load_params(data: Buffer, scheme: SchemeName) -> RlweParams:
    """Saved parameters, which must be this scheme's."""
    params = formats.load_params(data)
    if params.scheme != scheme:
        raise wrong_scheme("params", scheme, params.scheme)
    return params


def _whole_numbers(given: Any, name: str) -> list[int]:
    if isinstance(given, str | Buffer) or not is_list(given):
        raise InvalidInputError(
            "not-integers", f"{name} must be a list of integers, not {type(given).__name__}"
        )
    return [whole_number(each, f"each of {name}") for each in given]


def _require_seal_ring(params: RlweParams, fact: str) -> None:
    if not params.negacyclic:
        raise InvalidInputError("invalid-params", f"in the ring of Φ_{params.m}, {fact}")
