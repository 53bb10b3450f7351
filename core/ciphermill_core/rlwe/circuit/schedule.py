"""The order in which a plan's nodes run, in batches that a backend spreads over its threads."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from ciphermill_core.control import Control
from ciphermill_core.limits import MIB
from ciphermill_core.ring.params import RingParams
from ciphermill_core.rlwe.circuit import order
from ciphermill_core.rlwe.circuit.nodes import WORD_BYTES, CircuitPlan, Node, Stage, lasting

_MAX_BATCH = 64
# How much may be computed ahead of the plan's own order, to fill batches. Its operands may take
# twice as much again.
AHEAD_BYTES = 128 * MIB
# A circuit runs in the order written unless that holds more than this at once.
_REORDER_BYTES = 32 * MIB
_SMALL_PLAN_NODES = 1024


def arrange(
    nodes: Sequence[Node], outputs: Sequence[Node], params: RingParams, control: Control
) -> CircuitPlan:
    """The plan for nodes that come in the order written."""
    peak = order.peak_rows(nodes, outputs, control)
    if peak * params.n * WORD_BYTES > _REORDER_BYTES:
        reordered = order.on_demand(nodes, outputs, control)
        if (lower := order.peak_rows(reordered, outputs, control)) < peak:
            nodes, peak = reordered, lower
    plan = CircuitPlan(tuple(nodes), tuple(outputs), peak)
    if len(nodes) > _SMALL_PLAN_NODES:
        return plan
    return replace(plan, stages=tuple(stages(plan, params, control)))


def stages(plan: CircuitPlan, params: RingParams, control: Control) -> Iterator[Stage]:
    """Read each input when first needed, give outputs in order, and free values once used."""
    reads_left = Counter(arg for node in control.checking(plan.nodes) for arg in node.args)
    reads_left.update(plan.outputs)
    alive: set[Node] = set()

    def stage(batch: list[Node], outputs: list[Node]) -> Stage:
        inputs, freed = [], []
        for node in outputs or [arg for each in batch for arg in each.args]:
            if node not in alive:
                alive.add(node)
                inputs.append(node)
            reads_left[node] -= 1
            if not reads_left[node]:
                alive.remove(node)
                freed.append(node)
        alive.update(batch)
        return Stage(inputs, batch, outputs, freed)

    unsent = deque(plan.outputs)
    ahead = AHEAD_BYTES // (2 * params.top_level * params.n * WORD_BYTES)
    for batch in batches(plan, ahead, control):
        yield stage(batch, [])
        while unsent and (unsent[0] in alive or unsent[0].op == "input"):
            yield stage([], [unsent.popleft()])
    yield from (stage([], [output]) for output in unsent)


def peak_bytes(plan: CircuitPlan, n: int) -> int:
    """The most that a plan's values take at once."""
    everything = sum(node.rows for node in plan.nodes) * n * WORD_BYTES
    return min(plan.peak_rows * n * WORD_BYTES + 3 * AHEAD_BYTES, everything)


def batches(plan: CircuitPlan, ahead: int, control: Control | None = None) -> Iterator[list[Node]]:
    """Follow the plan's order, joining to each node the later ones that are ready and alike.

    At most `ahead` nodes have run early at any time, which bounds the values that this keeps
    alive beyond those that the plan's own order does. Inputs are left out: each is read when
    a batch first needs it.
    """
    nodes = [node for node in plan.nodes if node.op != "input"]
    # For the nodes that can share a batch: how many arguments each waits for, by its position.
    waiting: dict[int, int] = {}
    readers: dict[Node, list[int]] = defaultdict(list)
    ready: dict[Hashable, list[int]] = defaultdict(list)
    for index, node in enumerate(control.checking(nodes) if control else nodes):
        if (family := _family(node)) is None:
            continue
        computed = [arg for arg in node.args if arg.op != "input"]
        for arg in computed:
            readers[arg].append(index)
        if computed:
            waiting[index] = len(computed)
        else:
            ready[family].append(index)

    early: set[Node] = set()
    for first in nodes:
        if first in early:
            early.remove(first)
            continue
        batch = [first]
        if (family := _family(first)) is not None:
            alike = ready[family]
            size = min(len(alike), _MAX_BATCH, 1 + ahead - len(early))
            batch = [nodes[heapq.heappop(alike)] for _ in range(size)]
            early.update(batch[1:])
        yield batch
        for node in batch:
            for index in readers.pop(node, ()):
                waiting[index] -= 1
                if not waiting[index]:
                    heapq.heappush(ready[_family(nodes[index])], index)


def _family(node: Node) -> Hashable:
    """Equal for nodes that one call to the backend can compute; None for a node that runs alone."""
    match node.op:
        case "products" | "relinearize" | "galois":
            return node.op, node.parts, node.element, node.rescales
        case "shared galois":
            return node.op, node.args
        case "dot" if all(map(lasting, node.plains)):
            # Inline constants are transformed for each call, so a batch would hold them all.
            return node.args
    return None
