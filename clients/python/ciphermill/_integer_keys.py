"""Keys of the integer schemes, which are made and used on the client."""

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from warnings import warn

from ciphermill import _sources
from ciphermill._errors import CiphermillWarning, InvalidInputError, translated
from ciphermill._progress import progress_bar
from ciphermill._sources import FilePath, Source
from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.native import NativeBackend
from ciphermill_core.integer import formats
from ciphermill_core.integer.keygen import generate_keys
from ciphermill_core.integer.keys import SecretKey
from ciphermill_core.integer.params import named_params, security_warning
from ciphermill_core.integer.plain import parse_bits

_DIGITS: dict[Hashable, str] = {0: "0", 1: "1"}


class IntegerKeys:
    """A CNT or CMNT key pair. Make one with `generate` or `load`."""

    public_key: bytes
    """What the service needs, to encrypt and to evaluate."""

    def __init__(self, secret: SecretKey, public_key: bytes) -> None:
        self._secret = secret
        self.public_key = public_key

    @classmethod
    @translated()
    def generate(cls, scheme: str = "cnt", params: str = "toy") -> "IntegerKeys":
        """New keys for "cnt" or "cmnt", at "toy", "small", "medium" or "large"."""
        chosen = named_params(scheme, params)
        warn(security_warning(chosen), CiphermillWarning, stacklevel=3)
        backend = GmpBackend() if NativeBackend.missing() else NativeBackend(os.cpu_count() or 1)
        with progress_bar("making keys") as show:
            secret, public = generate_keys(chosen, backend.integers(), progress=show)
        return cls(secret, formats.save_public_key(public))

    @classmethod
    @translated()
    def load(cls, directory: FilePath) -> "IntegerKeys":
        """Read `secret.key` and `public.key`."""
        secret = formats.load_secret_key(_sources.read(Path(directory) / "secret.key"))
        public_key = bytes(_sources.read(Path(directory) / "public.key"))
        if formats.load_public_key(public_key).fingerprint != secret.fingerprint:
            raise InvalidInputError("wrong-key", f"the two keys in {directory} are not a pair")
        return cls(secret, public_key)

    @translated()
    def save(self, directory: FilePath) -> list[Path]:
        """Write `secret.key` and `public.key`, and return their paths. Never overwrites."""
        secret = formats.save_secret_key(self._secret)
        return _sources.write_keys(
            directory, [("secret.key", secret), ("public.key", self.public_key)]
        )

    @property
    def security_bits(self) -> int:
        return self._secret.params.security_bits

    @translated()
    def encrypt(self, bits: str | Iterable[int]) -> list[bytes]:
        """A ciphertext for each bit, made here with the secret key, so no service sees the bits."""
        public = formats.load_public_key(self.public_key)
        return [
            formats.save_ciphertext(self._secret.encrypt(bit, public.x0))
            for bit in parse_bits(as_text(bits))
        ]

    @translated()
    def decrypt(self, ciphertext: Source) -> int:
        """The bit that a ciphertext holds."""
        return self._secret.decrypt(
            formats.load_ciphertext(_sources.read(ciphertext), self._secret)
        )


def as_text(bits: str | Iterable[int]) -> str:
    """Bits as a job takes them. Anything else keeps its place, to be refused by position."""
    if isinstance(bits, str):
        return bits
    if isinstance(bits, set | frozenset | Mapping) or not isinstance(bits, Iterable):
        raise InvalidInputError(
            "invalid-bits", f'give bits in order, as in "0110" or a list, not {type(bits).__name__}'
        )
    if getattr(bits, "ndim", 1) != 1:
        raise InvalidInputError("invalid-bits", "an array of bits must have one dimension")
    return "".join(_DIGITS.get(b, "?") if isinstance(b, Hashable) else "?" for b in bits)
