"""The operations that a circuit is lowered to. Nodes are equal only to themselves."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from ciphermill_core.rlwe.circuit.steps import Constant

Plain: TypeAlias = str | Constant

WORD_BYTES = 8


@dataclass(slots=True, eq=False)
class Node:
    """A ciphertext of this many parts at this level, computed from `args`.

    | op | Computes |
    |---|---|
    | `input` | The input called `name` |
    | `add`, `sub`, `negate` | As named |
    | `switch` | Its argument at this node's level |
    | `plain` | `plains[0]` scaled by q/t, as one part |
    | `dot` | Σ args[i]·plains[i] |
    | `products` | Σ args[2i]·args[2i + 1], relinearised if it has two parts |
    | `relinearize`, `galois` | A key switch, the latter after x → x^element |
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
    ]
    level: int
    parts: int
    args: tuple["Node", ...] = field(default=(), repr=False)
    plains: tuple[Plain, ...] = ()
    element: int = 1
    name: str = ""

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
    """

    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]
    peak_rows: int
    stages: tuple[Stage, ...] = ()

    @cached_property
    def elements(self) -> set[int]:
        """The Galois keys that it uses."""
        return {node.element for node in self.nodes if node.op == "galois"}

    @cached_property
    def relinearizes(self) -> bool:
        return any(n.op in ("products", "relinearize") and n.parts == 2 for n in self.nodes)

    @cached_property
    def work(self) -> int:
        """Its units of progress: the nodes that take much longer than an addition."""
        slow = ("products", "relinearize", "galois", "dot", "plain")
        return sum(node.op in slow for node in self.nodes)
