"""An order for a circuit's nodes that keeps few values alive at once."""

from collections import defaultdict
from collections.abc import Sequence

from ciphermill_core.control import Control
from ciphermill_core.rlwe.circuit.nodes import Node


def peak_rows(nodes: Sequence[Node], outputs: Sequence[Node], control: Control) -> int:
    """The most rows of n words alive at once, if nodes run in this order.

    An input is read when first needed, and a value is freed after its last use. Outputs count as
    kept to the end.
    """
    # Going backwards, a value comes alive at its last use. An input lives until its first.
    first_reader = {arg: node for node in reversed(nodes) for arg in node.args if arg.op == "input"}
    alive = set(outputs)
    rows = peak = sum(node.rows for node in alive)
    for node in control.checking(reversed(nodes)):
        if node.op == "input":
            continue
        ended = node.rows
        alive.remove(node)
        for arg in node.args:
            if arg not in alive:
                alive.add(arg)
                rows += arg.rows
            if first_reader.get(arg) is node:
                del first_reader[arg]
                ended += arg.rows
        if rows > peak:
            peak = rows
        rows -= ended
    return peak


def on_demand(nodes: Sequence[Node], outputs: Sequence[Node], control: Control) -> list[Node]:
    """The same nodes, each put off until an output needs it or until it frees a value.

    A node's deepest argument is computed first, so that the others do not wait in memory for it.
    """
    depth: dict[Node, int] = {}
    readers: dict[Node, list[Node]] = defaultdict(list)
    # For each node, its arguments that are yet to be computed. Leaves are made on the spot.
    waiting: dict[Node, int] = {}
    for node in control.checking(nodes):
        computed = [arg for arg in dict.fromkeys(node.args) if arg.args]
        depth[node] = 1 + max([depth[arg] for arg in computed], default=0) if node.args else 0
        waiting[node] = len(computed)
        for arg in computed:
            readers[arg].append(node)
    reads_left = {node: len(each) for node, each in readers.items()}
    ordered: dict[Node, None] = {}

    def frees_a_value(node: Node) -> bool:
        return not waiting[node] and any(reads_left.get(arg) == 1 for arg in node.args)

    stack = list(reversed(outputs))
    while stack:
        control.check()
        node = stack[-1]
        if node not in ordered and waiting[node]:
            missing = [arg for arg in reversed(node.args) if arg.args and arg not in ordered]
            stack += sorted(missing, key=depth.__getitem__)
            continue
        if stack.pop() in ordered:
            continue
        ordered.update(dict.fromkeys((*node.args, node)))
        for arg in dict.fromkeys(node.args):
            if arg.args:
                reads_left[arg] -= 1
                if reads_left[arg] == 1:
                    stack += (r for r in readers[arg] if r not in ordered and not waiting[r])
        for reader in readers.get(node, ()):
            waiting[reader] -= 1
            if frees_a_value(reader):
                stack.append(reader)
    return list(ordered)
