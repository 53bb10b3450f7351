"""Handles' terms as a request's steps, and a refused step in the caller's own terms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ciphermill._errors import InvalidInputError, translated
from ciphermill._rlwe.terms import Chunk, Leaf, Term, walk

_OPERATORS = {"add": " + ", "sub": " - ", "multiply": " * "}
_SHOWN_DEPTH, _SHOWN_TERMS = 5, 3
# What the caller can mend only by changing an expression.
_EXPLAINED = ("out-of-levels", "scale-too-large", "value-too-large")


def names_of(nodes: Sequence[Term | Leaf]) -> dict[Term | Leaf, str]:
    return {node: f"v{index}" for index, node in enumerate(nodes)}


def as_step(
    term: Term, options: Mapping[str, Any], names: Mapping[Term | Leaf, str]
) -> dict[str, Any]:
    args = [names[arg] if isinstance(arg, Term | Leaf) else _constant(arg) for arg in term.args]
    return {"out": names[term], "op": term.op, **options, "args": args}


@contextmanager
def explaining(outputs: Sequence[Chunk]) -> Iterator[None]:
    """A step's name means nothing to one who wrote operators, so show the expression that it is."""
    try:
        with translated():
            yield
    except InvalidInputError as error:
        if error.code in _EXPLAINED and (found := re.search(r"'v([0-9]+)'", str(error))):
            error.args = (f"{error}. {found[0]} is {_written(walk(outputs)[int(found[1])])}",)
        raise


def _constant(number: complex) -> object:
    return {"real": number.real, "imag": number.imag} if isinstance(number, complex) else number


def _written(value: Term | Leaf | complex, depth: int = _SHOWN_DEPTH) -> str:
    if isinstance(value, Leaf):
        return "input" if value.kind == "ciphertext" else "plain"
    if not isinstance(value, Term):
        return str(value)
    if not depth:
        return "…"
    if value.op == "multiply" and value.args[0] is value.args[1]:
        return f"square({_written(value.args[0], depth - 1)})"
    args = [_written(arg, depth - 1) for arg in value.args[:_SHOWN_TERMS]]
    args += ["…"] * (len(value.args) > _SHOWN_TERMS)
    if value.op in _OPERATORS:
        return f"({_OPERATORS[value.op].join(args)})"
    if value.op == "matmul":
        return f"({args[0]} @ {args[-1]})"
    return f"{value.op}({args[0]})"
