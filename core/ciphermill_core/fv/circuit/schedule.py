"""The order in which a plan's nodes run, in batches that a backend spreads over its threads."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from ciphermill_core.fv.circuit.nodes import Node, Plan
from ciphermill_core.limits import MIB

_MAX_BATCH = 64
# How much may be computed ahead of the circuit's own order, to fill batches. Its operands may
# take twice as much again.
AHEAD_BYTES = 128 * MIB


def peak_bytes(plan: Plan, n: int) -> int:
    """The most that a plan's values take at once, if each is freed after its last use."""
    last_reader = {arg: node for node in plan.nodes for arg in node.args}
    outputs = set(plan.outputs)
    unread = {node for node in plan.nodes if node.op == "input"}
    live = peak = 0
    for node in (node for node in plan.nodes if node.op != "input"):
        live += sum(made.nbytes(n) for made in (node, *unread.intersection(node.args)))
        unread.difference_update(node.args)
        peak = max(peak, live)
        live -= sum(arg.nbytes(n) for arg in set(node.args) - outputs if last_reader[arg] is node)
    peak += sum(node.nbytes(n) for node in unread)
    return min(peak + 3 * AHEAD_BYTES, sum(node.nbytes(n) for node in plan.nodes))


def batches(plan: Plan, ahead: int) -> Iterator[list[Node]]:
    """Follow the plan's order, joining to each node the later ones that are ready and alike.

    At most `ahead` nodes have run early at any time, which bounds the values that this keeps
    alive beyond those that the circuit as written does. Inputs are left out: each is read when
    a batch first needs it.
    """
    nodes = [node for node in plan.nodes if node.op != "input"]
    position = {node: index for index, node in enumerate(nodes)}
    readers: dict[Node, list[Node]] = defaultdict(list)
    waiting: Counter[Node] = Counter()
    for node in nodes:
        for arg in filter(position.__contains__, dict.fromkeys(node.args)):
            readers[arg].append(node)
            waiting[node] += 1

    ready: dict[Hashable, list[int]] = defaultdict(list)
    for index, node in enumerate(nodes):
        if not waiting[node]:
            ready[_family(node)].append(index)
    early: set[Node] = set()
    for first in nodes:
        if first in early:
            early.remove(first)
            continue
        alike = ready[_family(first)]
        size = min(len(alike), _MAX_BATCH, 1 + ahead - len(early))
        batch = [nodes[heapq.heappop(alike)] for _ in range(size)]
        early.update(batch[1:])
        yield batch
        for reader in (reader for node in batch for reader in readers[node]):
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready[_family(reader)], position[reader])


def _family(node: Node) -> Hashable:
    """Equal for nodes that one call to the backend can compute."""
    match node.op:
        case "products" | "relinearize" | "galois":
            return node.op, node.parts, node.element
        case "dot" if all(isinstance(plain, str) for plain in node.plains):
            # Inline constants are transformed for each call, so a batch would hold them all.
            return node.args
    return node
