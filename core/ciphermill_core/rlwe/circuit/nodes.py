"""The operations that a circuit is lowered to. Nodes are equal only to themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from ciphermill_core.rlwe.circuit.steps import Constant
from ciphermill_core.rlwe.expansion import Monomial
from ciphermill_core.rlwe.linear.diagonals import Diagonal

WORD_BYTES = 8

Given: TypeAlias = str | Constant
"""A plaintext as a step has it: an input's name, or inline."""


class Scaled(NamedTuple):
    """The product of some plaintexts, slot by slot, and a number. Inputs keep their scales."""

    sources: tuple[Given | Diagonal, ...]
    times: complex


Plain: TypeAlias = Given | Scaled | Diagonal | Monomial
Lasting: TypeAlias = str | Diagonal | Monomial
"""A plaintext that later jobs may well use again, so that it is worth keeping as a factor."""


def lasting(plain: Plain) -> tuple[Lasting, complex | None] | None:
    """Such a plaintext and the number that it is multiplied by, if this is one."""
    if isinstance(plain, Scaled):
        first, *others = plain.sources or [Constant(())]
        return None if others or isinstance(first, Constant) else (first, plain.times)
    return None if isinstance(plain, Constant) else (plain, None)


@dataclass(slots=True, eq=False)
class Node:
    """A ciphertext of this many parts at this level, computed from `args`.

    It holds its values times `scale`: CKKS's scale, BGV's correction factor, or 1 under FV.

    | op | Computes |
    |---|---|
    | `input` | The input called `name` |
    | `add`, `sub`, `negate` | As named |
    | `switch` | Its argument at this node's level |
    | `plain` | `plains[0]` as a ciphertext of one part |
    | `dot` | Σ args[i]·plains[i] |
    | `products` | Σ args[2i]·args[2i + 1], relinearised if it has two parts, then `rescales` |
    | `relinearize`, `galois` | A key switch, the latter after x → x^element |
    | `shared galois` | `galois`, from one decomposition for all such nodes of its argument |
    | `rescale` | Its argument divided by its last prime |
    | `times`, `plus` | Its argument times, or plus, the integer nearest to `constant` |
    """

    op: Literal[
        "input",
        "add",
        "sub",
        "negate",
        "switch",
        "plain",
        "dot",
        "products",
        "relinearize",
        "galois",
        "shared galois",
        "rescale",
        "times",
        "plus",
    ]
    level: int
    parts: int
    args: tuple["Node", ...] = field(default=(), repr=False)
    plains: tuple[Plain, ...] = ()
    element: int = 1
    name: str = ""
    scale: float = 1
    constant: float = 0

    @property
    def rescales(self) -> bool:
        """For products: whether they are divided by their last prime as they are made."""
        return self.level < self.args[0].level

    @property
    def rows(self) -> int:
        """Its size, in rows of n words."""
        return self.parts * self.level

    def nbytes(self, n: int) -> int:
        return WORD_BYTES * self.rows * n


class Stage(NamedTuple):
    """One turn of a run, in the order of its fields. Any of them may be empty."""

    inputs: list[Node]
    batch: list[Node]
    outputs: list[Node]
    freed: list[Node]


@dataclass(frozen=True)
class CircuitPlan:
    """Every node that the outputs need, in the order to run them, and the most rows then alive.

    A small plan keeps its `stages`, since working them out would take as long as running it.
    `warnings` are for the circuit's owner, by their codes.
    """

    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]
    peak_rows: int
    stages: tuple[Stage, ...] = ()
    warnings: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def elements(self) -> set[int]:
        """The Galois keys that it uses."""
        return {node.element for node in self.nodes if node.op in ("galois", "shared galois")}

    @cached_property
    def relinearizes(self) -> bool:
        return any(n.op in ("products", "relinearize") and n.parts == 2 for n in self.nodes)

    @cached_property
    def work(self) -> int:
        """Its units of progress: the nodes that take much longer than an addition."""
        slow = ("products", "relinearize", "galois", "shared galois", "dot", "plain")
        return sum(node.op in slow for node in self.nodes)
