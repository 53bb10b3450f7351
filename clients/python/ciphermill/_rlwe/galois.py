"""Which Galois keys a circuit is quickest with."""

from collections.abc import Iterator, Sequence
from typing import Any

from ciphermill._errors import translated
from ciphermill._rlwe.maps import options_of
from ciphermill._rlwe.terms import Chunk, Leaf, Term, walk
from ciphermill_core.rlwe import expansion, rotations, slots
from ciphermill_core.rlwe.linear import diagonals, steps
from ciphermill_core.rlwe.params import RlweParams


def as_steps(chunks: Sequence[Chunk], params: RlweParams) -> list[int]:
    """In SEAL's steps, where 0 swaps the rows. An element may take a rotation and that swap."""
    n, (needed, elements) = params.n, _needs(chunks, params)
    steps_of = {rotations.row_element(n, step): step for step in range(n // 2)} if elements else {}
    for element in elements - {1}:
        if element not in steps_of:
            needed.add(0)
        if step := steps_of[element if element in steps_of else 2 * n - element]:
            needed.add(rotations.shortest(n, step))
    return sorted(needed)


def as_elements(chunks: Sequence[Chunk], params: RlweParams) -> list[int]:
    needed, elements = _needs(chunks, params)
    return sorted(elements.union(rotations.key_element(params.n, step) for step in needed) - {1})


@translated()
def _needs(chunks: Sequence[Chunk], params: RlweParams) -> tuple[set[int], set[int]]:
    """The rotations, and the elements that were asked for as such."""
    needed, elements = set[int](), set[int]()
    for term, options in options_of(walk(chunks), chunks).items():
        if term.op == "apply_galois":
            elements.add(options["element"])
        elif term.op == "expand":
            elements.update(expansion.elements(params.n, options["length"]))
        else:
            needed.update(_rotations(term, options, params))
    return needed, elements


def _rotations(term: Term, options: dict[str, Any], params: RlweParams) -> Iterator[int]:
    n = params.n
    if term.op == "sum_slots":
        yield from rotations.sum_rotations(n, options.get("length", slots.count(params)))
    elif term.op in ("rotate_columns", "complex_conjugate"):
        yield 0
    elif options.get("steps", 0) % (n // 2):
        yield rotations.shortest(n, options["steps"])
    elif term.op in steps.MAPS:
        array = next((a for a in term.args if isinstance(a, Leaf) and a.kind == "array"), None)
        shape, on_the_left = array.shape if array else (), term.args[0] is array
        given, count = steps.MapOptions.of(options), len(term.ciphertexts)
        for part in steps.in_stages(
            steps.part_of(term.op, given, shape, on_the_left, count, params)
        ):
            yield from diagonals.best_rotations(part)
