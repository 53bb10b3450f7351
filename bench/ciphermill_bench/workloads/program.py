"""What a workload is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import ciphermill

Array: TypeAlias = NDArray[Any]
Where: TypeAlias = ciphermill.Local | ciphermill.Client


@dataclass(frozen=True)
class Program:
    """One library's way from a plain question to its answer. Only `compute` is timed."""

    encrypt: Callable[[Any], Any]
    compute: Callable[[Any], Any]
    decrypt: Callable[[Any], Any]


@dataclass(frozen=True)
class Workload:
    """`draw` makes a question, and `answer` answers it in the clear.

    `tolerance` is the error allowed, as a share of the answer's largest value.
    """

    draw: Callable[[np.random.Generator], Any]
    answer: Callable[[Any], Array]
    tolerance: float = 0

    def is_right(self, question: Any, found: Any) -> bool:
        expected, values = self.answer(question), np.asarray(found)
        allowed = self.tolerance * np.abs(expected).max()
        return values.shape == expected.shape and bool((np.abs(values - expected) <= allowed).all())
