"""Builds nodes, holding sums back so that their products are scaled and relinearised together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ciphermill_core.control import Control
from ciphermill_core.errors import TooLargeError
from ciphermill_core.rlwe.circuit.nodes import Node, Plain

MAX_NODES = 1 << 21
# A sum keeps its terms' operands alive, so a long one is computed this many terms at a time.
_TERMS_AT_ONCE = 32


@dataclass(slots=True)
class Sum:
    """Terms at one level and scale that have yet to be computed.

    `merge` and `force` change it, so do not reuse it after either.

    `needs_relinearization` is set once a product of ciphertexts has gone into it, if the
    parameters allow keys for that.
    """

    level: int
    rest: Node | None = None
    products: list[tuple[Node, Node]] = field(default_factory=list)
    dots: list[tuple[Node, Plain]] = field(default_factory=list)
    needs_relinearization: bool = False
    scale: float = 1
    constant: float = 0

    @classmethod
    def of(cls, node: Node) -> "Sum":
        return cls(node.level, node, scale=node.scale)

    @property
    def is_computed(self) -> bool:
        """Whether `rest` is all of it."""
        return not (self.products or self.dots or self.needs_relinearization or self.constant)


class Builder:
    def __init__(self, control: Control) -> None:
        self._control = control
        # Each node under what it computes, in the order made.
        self._nodes: dict[tuple[object, ...], Node] = {}
        # A plan holds each of these, so they count as operations too.
        self._plains = 0

    def emit(self, node: Node) -> Node:
        """Add a node, or find the one that already computes the same."""
        self._control.check()
        key = (node.op, node.level, node.parts, node.args, node.plains, node.element, node.name)
        node = self._nodes.setdefault((*key, node.scale, node.constant), node)
        if max(len(self._nodes), self._plains) > MAX_NODES:
            raise TooLargeError("circuit-too-large", f"it takes over {MAX_NODES} operations")
        return node

    def needed_for(self, outputs: Sequence[Node]) -> list[Node]:
        """The nodes that these depend on, in the order made."""
        needed = set(outputs)
        for node in self._control.checking(reversed(self._nodes.values())):
            if node in needed:
                needed.update(node.args)
        return [node for node in self._nodes.values() if node in needed]

    def relinearize(self, node: Node) -> Node:
        if node.parts == 2:
            return node
        return self.emit(Node("relinearize", node.level, 2, (node,), scale=node.scale))

    def galois(self, node: Node, element: int, shared: bool = False) -> Node:
        op: Literal["galois", "shared galois"] = "shared galois" if shared else "galois"
        return self.emit(Node(op, node.level, 2, (node,), element=element, scale=node.scale))

    def times(self, node: Node, constant: float, scale: float) -> Node:
        if constant == 1 and scale == node.scale:
            return node
        return self.emit(
            Node("times", node.level, node.parts, (node,), scale=scale, constant=constant)
        )

    def rescale(self, total: Sum, scale: float) -> Node:
        """The sum divided by its last prime, after which it has this scale."""
        level = total.level - 1
        if total.rest is None and not (total.dots or total.constant):
            return self.emit(Node("products", level, 2, _factors(total), scale=scale))
        node = self.force(total)
        return self.emit(Node("rescale", level, node.parts, (node,), scale=scale))

    def combine(self, op: Literal["add", "sub"], a: Node | None, b: Node) -> Node:
        if a is None:
            return b if op == "add" else self._negate(b)
        return self.emit(Node(op, a.level, max(a.parts, b.parts), (a, b), scale=a.scale))

    def merge(self, op: Literal["add", "sub"], a: Sum, b: Sum) -> Sum:
        """a ± b, which have one level and scale."""
        if op == "sub":
            # Negating each term would cost more than computing them and subtracting once.
            self._flush_products(b, parts=3)
            self._flush_dots(b)
        if b.rest is not None:
            a.rest = self.combine(op, a.rest, b.rest)
        a.products += b.products
        a.dots += b.dots
        a.constant += b.constant if op == "add" else -b.constant
        a.needs_relinearization |= b.needs_relinearization
        if len(a.products) >= _TERMS_AT_ONCE:
            self._flush_products(a, parts=3)
        if len(a.dots) >= _TERMS_AT_ONCE:
            self._flush_dots(a)
        return a

    def force(self, total: Sum) -> Node:
        """The node that computes the sum."""
        self._flush_dots(total)
        # The products are relinearised as they are made, unless three parts are there anyway.
        at_once = total.needs_relinearization and not (total.rest and total.rest.parts == 3)
        self._flush_products(total, parts=2 if at_once else 3)
        assert total.rest is not None
        node = self.relinearize(total.rest) if total.needs_relinearization else total.rest
        if not total.constant:
            return node
        shape = node.level, node.parts, (node,)
        return self.emit(Node("plus", *shape, scale=node.scale, constant=total.constant))

    def _negate(self, node: Node) -> Node:
        return self.emit(Node("negate", node.level, node.parts, (node,), scale=node.scale))

    def _flush_products(self, total: Sum, parts: int) -> None:
        if total.products:
            args = _factors(total)
            node = self.emit(Node("products", total.level, parts, args, scale=total.scale))
            total.rest, total.products = self.combine("add", total.rest, node), []

    def _flush_dots(self, total: Sum) -> None:
        for parts in (2, 3) if total.dots else ():
            terms = [term for term in total.dots if term[0].parts == parts]
            for start in range(0, len(terms), _TERMS_AT_ONCE):
                args, plains = zip(*terms[start : start + _TERMS_AT_ONCE], strict=True)
                self._plains += len(plains)
                node = self.emit(Node("dot", total.level, parts, args, plains, scale=total.scale))
                total.rest = self.combine("add", total.rest, node)
        total.dots = []


def _factors(total: Sum) -> tuple[Node, ...]:
    return tuple(factor for pair in total.products for factor in pair)
