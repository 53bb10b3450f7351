"""Builds nodes, holding sums back so that their products are scaled and relinearised together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ciphermill_core.errors import TooLargeError
from ciphermill_core.fv.circuit.nodes import Node, Plain, Plan

MAX_NODES = 1 << 21
# A sum keeps its terms' operands alive, so a long one is computed this many terms at a time.
_TERMS_AT_ONCE = 32


@dataclass
class Sum:
    """Terms at one level that have yet to be computed. Using a sum uses it up.

    `owes_relinearization` is set once any product of ciphertexts has gone into it.
    """

    level: int
    rest: Node | None = None
    products: list[tuple[Node, Node]] = field(default_factory=list)
    dots: list[tuple[Node, Plain]] = field(default_factory=list)
    owes_relinearization: bool = False

    @classmethod
    def of(cls, node: Node) -> "Sum":
        return cls(node.level, node)


class Builder:
    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._shared: dict[tuple[object, ...], Node] = {}

    def emit(self, node: Node) -> Node:
        """Add a node, or find the one that already computes the same."""
        key = (node.op, node.level, node.parts, node.args, node.plains, node.element, node.name)
        if self._shared.setdefault(key, node) is node:
            self._nodes.append(node)
        if len(self._nodes) > MAX_NODES:
            raise TooLargeError("circuit-too-large", f"it takes over {MAX_NODES} operations")
        return self._shared[key]

    def finish(self, outputs: Sequence[Node]) -> Plan:
        needed = set(outputs)
        for node in reversed(self._nodes):
            if node in needed:
                needed.update(node.args)
        return Plan(tuple(node for node in self._nodes if node in needed), tuple(outputs))

    def switch(self, node: Node, level: int) -> Node:
        return (
            node if node.level == level else self.emit(Node("switch", level, node.parts, (node,)))
        )

    def relinearize(self, node: Node) -> Node:
        return node if node.parts == 2 else self.emit(Node("relinearize", node.level, 2, (node,)))

    def galois(self, node: Node, element: int) -> Node:
        return self.emit(Node("galois", node.level, 2, (node,), element=element))

    def combine(self, op: Literal["add", "sub"], a: Node | None, b: Node) -> Node:
        if a is None:
            return b if op == "add" else self._negate(b)
        return self.emit(Node(op, a.level, max(a.parts, b.parts), (a, b)))

    def merge(self, op: Literal["add", "sub"], a: Sum, b: Sum) -> Sum:
        """a ± b, at the lower of their levels."""
        level = min(a.level, b.level)
        a, b = (
            s if s.level == level else Sum.of(self.switch(self.force(s), level)) for s in (a, b)
        )
        if op == "sub":
            # Negating each term would cost more than computing them and subtracting once.
            self._flush_products(b, parts=3)
            self._flush_dots(b)
        if b.rest is not None:
            a.rest = self.combine(op, a.rest, b.rest)
        a.products += b.products
        a.dots += b.dots
        a.owes_relinearization |= b.owes_relinearization
        if len(a.products) >= _TERMS_AT_ONCE:
            self._flush_products(a, parts=3)
        if len(a.dots) >= _TERMS_AT_ONCE:
            self._flush_dots(a)
        return a

    def force(self, total: Sum) -> Node:
        """The node that computes the sum."""
        self._flush_dots(total)
        self._flush_products(total, parts=3 if total.rest and total.rest.parts == 3 else 2)
        assert total.rest is not None
        return self.relinearize(total.rest) if total.owes_relinearization else total.rest

    def _negate(self, node: Node) -> Node:
        return self.emit(Node("negate", node.level, node.parts, (node,)))

    def _flush_products(self, total: Sum, parts: int) -> None:
        if total.products:
            args = tuple(factor for pair in total.products for factor in pair)
            node = self.emit(Node("products", total.level, parts, args))
            total.rest, total.products = self.combine("add", total.rest, node), []

    def _flush_dots(self, total: Sum) -> None:
        for parts in (2, 3):
            terms = [term for term in total.dots if term[0].parts == parts]
            for start in range(0, len(terms), _TERMS_AT_ONCE):
                args, plains = zip(*terms[start : start + _TERMS_AT_ONCE], strict=True)
                node = self.emit(Node("dot", total.level, parts, args, plains))
                total.rest = self.combine("add", total.rest, node)
        total.dots = []
