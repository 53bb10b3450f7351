"""Cuts a large job into parts that several workers can run."""

from collections.abc import Sequence
from itertools import pairwise

from ciphermill_core.evaluator.operation import RequestT


def even_slices(items: Sequence[object], count: int) -> list[slice]:
    """At most `count` slices, none empty, that cover the items in order."""
    count = min(count, len(items))
    return [slice(*ends) for ends in pairwise(len(items) * i // count for i in range(count + 1))]


def split_field(request: RequestT, field: str, count: int) -> list[RequestT]:
    """Cut a request that has one output for each item of this field."""
    items = getattr(request, field)
    return [request.model_copy(update={field: items[some]}) for some in even_slices(items, count)]
