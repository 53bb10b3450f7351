"""What is known of a stored object without reading it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ciphermill_core.errors import BadInputError, TooLargeError

_NOUNS = {
    "params": "parameters",
    "relin_keys": "relinearisation keys",
    "galois_keys": "Galois keys",
    "public_key": "a public key",
    "ciphertext": "a ciphertext",
    "plaintext": "a plaintext",
    "circuit": "a circuit",
    "integer": "an integer",
    "polynomial": "a polynomial",
    "array": "an array",
}
KINDS = tuple(_NOUNS)
# Nothing marks the bytes of these kinds, so any object may turn out to be one.
_UNMARKED = ("circuit", "integer", "polynomial")
_TOO_LARGE = ("expands-too-far", "object-too-large")


@dataclass(frozen=True)
class Summary:
    """An object's header fields, or what is wrong with it. Every field is a JSON value.

    `params` is an id in hexadecimal or the name of a parameter set, `key` a key's fingerprint,
    `elements` the automorphisms that Galois keys cover, and `noise_budget_bits` the estimate
    for a ciphertext that a job made: under CKKS, of its precision. `scale` is CKKS's and
    `correction` BGV's, where they are not 1, and `version` is that of a ciphertext from SEAL 4 on.
    An array has a `shape`, and its `numbers` are "integers", "reals" or "complex".

    SEAL's objects name no scheme, so `scheme` is "fv" unless their fields rule that out. Their
    `params` settle it.
    """

    kind: str | None = None
    scheme: str | None = None
    params: str | None = None
    key: str | None = None
    parts: int | None = None
    elements: Sequence[int] | None = None
    noise_budget_bits: float | None = None
    problem_code: str | None = None
    problem: str | None = None
    scale: float | None = None
    correction: int | None = None
    version: str | None = None
    shape: tuple[int, ...] | None = None
    numbers: str | None = None

    def with_budget(self, bits: float | None) -> "Summary":
        """With its owner's estimate of the noise, if it is a ciphertext and there is one."""
        if bits is None or self.kind != "ciphertext":
            return self
        return replace(self, noise_budget_bits=bits)

    def expect(self, kind: str, scheme: str | None = None) -> None:
        """Raise the `BadInputError` that says why this is not such an object, if it is not."""
        if kind in _UNMARKED and self.scheme is None:
            return
        if self.problem_code == "wrong-scheme":
            detail = "this was uploaded before the service read CKKS and BGV; upload it again"
            raise BadInputError(self.problem_code, detail)
        if self.problem_code and self.problem:
            error = TooLargeError if self.problem_code in _TOO_LARGE else BadInputError
            raise error(self.problem_code, self.problem)
        if self.kind != kind:
            raise wrong_kind(kind, self.kind)
        if scheme is not None and self.scheme != scheme:
            raise wrong_scheme(kind, scheme, str(self.scheme))


def budgets_of(summaries: Sequence[Summary]) -> list[float] | None:
    """Each object's noise estimate, if they all have one."""
    budgets = [each.noise_budget_bits for each in summaries if each.noise_budget_bits is not None]
    return budgets if len(budgets) == len(summaries) else None


def wrong_scheme(kind: str, expected: str, found: str) -> BadInputError:
    detail = f"expected {_NOUNS[kind]} for {expected.upper()}, not for {found.upper()}"
    return BadInputError("wrong-scheme", detail)


def wrong_kind(expected: str, found: str | None) -> BadInputError:
    actual = _NOUNS.get(found or "", "an object of no known kind")
    return BadInputError("wrong-kind", f"expected {_NOUNS[expected]}, but found {actual}")
