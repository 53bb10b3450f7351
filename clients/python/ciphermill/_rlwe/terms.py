"""What handles are made of: a circuit's inputs, and its steps on single ciphertexts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from ciphermill._errors import translated
from ciphermill._rlwe.libraries import Blob
from ciphermill_core.rlwe import arrays, formats, slots
from ciphermill_core.rlwe.params import RlweParams


@dataclass(frozen=True, eq=False)
class Leaf:
    """An input of a circuit: `kind` is "ciphertext", "plaintext" or "array".

    `budget` is the noise estimate of a ciphertext that an earlier call returned, and `shape` is
    an array's. If all but the first slots are known to hold zero, `used` counts those.
    """

    kind: str
    data: Blob = field(repr=False)
    budget: float | None = None
    shape: tuple[int, ...] = ()
    used: int | None = None


@dataclass(frozen=True, eq=False)
class Term:
    """One step of a circuit."""

    op: str
    args: tuple["Term | Leaf | complex", ...] = field(repr=False)
    options: dict[str, Any] = field(default_factory=dict)
    serial: int = field(default_factory=count().__next__, repr=False)

    @property
    def ciphertexts(self) -> list["Chunk"]:
        return [
            arg
            for arg in self.args
            if isinstance(arg, Term) or (isinstance(arg, Leaf) and arg.kind == "ciphertext")
        ]


Chunk: TypeAlias = Term | Leaf
"""One ciphertext of a handle."""


@translated()
def plain_leaf(params: RlweParams, plain: Sequence[Any]) -> Leaf:
    """Values for the first slots. Under CKKS only the job knows the scale to encode them at."""
    if params.scheme == "ckks":
        slots.require(params, len(plain))
        return replace(array_leaf(np.array(plain or [0.0])), used=len(plain))
    data = b"".join(formats.save_plaintext(slots.encode(params, plain), params))
    return Leaf("plaintext", data, used=len(plain))


def array_leaf(values: arrays.Array) -> Leaf:
    return Leaf("array", arrays.save(values), shape=values.shape)


def split_length(length: int, size: int) -> tuple[int, ...]:
    """The lengths of the chunks of a vector, with `size` slots in each."""
    return tuple(min(size, length - start) for start in range(0, max(length, 1), size))


def walk(chunks: Iterable[Chunk]) -> list[Term | Leaf]:
    """Everything that the chunks are made from, once each: the inputs, then the steps.

    Steps keep the order in which the program wrote them. Depth first would keep values from
    every round of a long loop alive at once.
    """
    found: dict[Term | Leaf, None] = {}
    stack = list(chunks)
    while stack:
        if (term := stack.pop()) not in found:
            found[term] = None
            args = term.args if isinstance(term, Term) else ()
            stack += [arg for arg in args if isinstance(arg, Term | Leaf)]
    return sorted(found, key=lambda term: term.serial if isinstance(term, Term) else -1)


def total(terms: Sequence[Chunk]) -> Chunk:
    return terms[0] if len(terms) == 1 else Term("add", tuple(terms))
