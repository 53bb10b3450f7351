"""The operations that a circuit is lowered to. Nodes are equal only to themselves."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ciphermill_core.fv.circuit.steps import Constant

Plain: TypeAlias = str | Constant


@dataclass(frozen=True, eq=False)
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

    def nbytes(self, n: int) -> int:
        return 8 * self.parts * self.level * n


@dataclass(frozen=True)
class Plan:
    """Every node that the outputs need, each after its arguments."""

    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @property
    def elements(self) -> set[int]:
        """The Galois keys that it uses."""
        return {node.element for node in self.nodes if node.op == "galois"}

    @property
    def relinearizes(self) -> bool:
        return any(node.op in ("products", "relinearize") for node in self.nodes)
