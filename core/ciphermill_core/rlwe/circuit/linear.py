"""Makes the nodes of a linear map's route."""

from collections.abc import Callable, Mapping

from ciphermill_core.rlwe import rotations
from ciphermill_core.rlwe.circuit.builder import Builder, Sum
from ciphermill_core.rlwe.circuit.nodes import Node, Plain
from ciphermill_core.rlwe.linear import trees
from ciphermill_core.rlwe.linear.diagonals import Diagonal, Part, Route


def sum_of_diagonals(
    builder: Builder,
    part: Part,
    route: Route,
    operand: Mapping[int, Node],
    array: str | None,
    factor: Callable[[Node, Diagonal], Plain],
    scale: float,
) -> Node:
    """All but the folding. `factor` scales a diagonal so that its product has this scale."""
    n, layout = part.n, route.layout
    rotated = {chunk: _spread(builder, n, operand[chunk], t) for chunk, t in route.babies.items()}
    babies = {baby for each in layout.giants.values() for baby in each}
    nodes = {baby: rotated[baby.chunk][baby.element(n)] for baby in babies}
    level = next(iter(nodes.values())).level
    terms = sum(map(len, layout.giants.values())) * layout.folds * (1 + layout.folds_rows)
    sums: dict[int, Node] = {}
    for giant, its_babies in layout.giants.items():
        dots = [
            (
                nodes[baby],
                factor(nodes[baby], Diagonal(array, part, layout.period, baby, giant, terms)),
            )
            for baby in its_babies
        ]
        element = rotations.row_element(n, -giant)
        total = builder.force(Sum(level, dots=dots, scale=scale))
        sums[element] = builder.combine("add", sums.get(element), total)
    for element, key in reversed(route.giants.items()):
        above = trees.parent(n, element, key)
        sums[above] = builder.combine("add", sums.get(above), builder.galois(sums[element], key))
    return sums[1]


def _spread(builder: Builder, n: int, root: Node, tree: trees.Tree) -> dict[int, Node]:
    """The root under each element of a tree."""
    nodes, children = {1: root}, trees.children(n, tree)
    for element, key in tree.items():
        above = trees.parent(n, element, key)
        nodes[element] = builder.galois(nodes[above], key, shared=children[above] > 1)
    return nodes
