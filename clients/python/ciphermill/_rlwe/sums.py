"""Sums that take fewer rotations, because the slots past their values are known to hold zero."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ciphermill._rlwe.terms import Chunk, Leaf, Term
from ciphermill_core.rlwe.linear.maps import Indices
from ciphermill_core.rlwe.params import RlweParams

_STEPS_SEARCHED = 4


class _Padded(NamedTuple):
    """All but the first `used` slots hold zero. Chunks of one `form` have one level and scale."""

    used: int
    form: Hashable


def sum_slots(chunk: Chunk, length: int, params: RlweParams) -> Term:
    """A power of two takes the fewest rotations."""
    padded = _padded(chunk) if params.negacyclic else None
    if padded and padded.used <= length:
        length = 1 << (length - 1).bit_length()
    return Term("sum_slots", (chunk,), {"length": length})


def side_by_side(
    chunks: Sequence[Chunk], positions: Indices, size: int, params: RlweParams
) -> tuple[list[Chunk], Indices]:
    """The same values at other positions, where short sums among them share their rotations.

    Their operands are laid along one row, and summed at once. A chunk has `size` slots.
    """
    alike: dict[tuple[int, Hashable], dict[int, Chunk]] = {}
    for index in dict.fromkeys((positions[positions % size == 0] // size).tolist()):
        if isinstance(term := chunks[index], Term) and term.op == "sum_slots":
            [operand], length = term.ciphertexts, term.options.get("length", size)
            if (padded := _padded(operand)) and padded.used <= length:
                alike.setdefault((length, padded.form), {})[index] = operand
    chunks, moved = list(chunks), positions.copy()
    rotate = "rotate_rows" if params.t else "rotate_vector"
    for (length, _), operands in alike.items():
        indices, in_a_row = list(operands), params.n // 2 // length
        for start in range(0, len(indices), in_a_row) if in_a_row > 1 and length > 2 else ():
            *others, last = group = indices[start : start + in_a_row]
            row = operands[last]
            for index in reversed(others):
                row = Term("add", (operands[index], Term(rotate, (row,), {"steps": -length})))
            for place, index in enumerate(group):
                moved[positions == index * size] = len(chunks) * size + place * length
            chunks.append(Term("sum_slots", (row,), {"length": length}))
    return chunks, moved


def _padded(chunk: Chunk, depth: int = _STEPS_SEARCHED) -> _Padded | None:
    if isinstance(chunk, Leaf):
        return None if chunk.used is None else _Padded(chunk.used, chunk.kind)
    if not depth or chunk.op not in ("add", "sub", "negate", "multiply") or len(chunk.args) > 2:
        return None
    operands = [arg for arg in chunk.args if isinstance(arg, Term | Leaf)]
    found = [each for arg in operands if (each := _padded(arg, depth - 1))]
    # A number that is added goes into every slot.
    if len(found) < len(operands if chunk.op == "multiply" else chunk.args):
        return None
    used = (min if chunk.op == "multiply" else max)(each.used for each in found)
    return _Padded(used, (chunk.op, *(each.form for each in found)))
