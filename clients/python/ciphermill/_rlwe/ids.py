"""The ids of stored handles.

An object does not record how many of its slots hold values, nor their shape, and a handle may take
several objects. So its id is theirs, joined by commas, and then those facts as a URL's query:

    obj_1a2b,obj_3c4d?v=1&kind=ciphertext&m=16384&t=65537&library=ciphermill&shape=100x100

`v` is the version of this format.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from ciphermill import _sources
from ciphermill._errors import InvalidInputError
from ciphermill._rlwe.terms import Chunk, Leaf
from ciphermill_core.rlwe.params import RlweParams

_Shape = Annotated[
    tuple[Annotated[int, Field(ge=0)], ...],
    BeforeValidator(lambda x: x.split("x") if isinstance(x, str) and x else x or ()),
]


class Facts(BaseModel):
    """Only a TenSEAL tensor has a `batch`, which may be 0. Its `shape` is that of its chunks."""

    model_config = ConfigDict(extra="forbid")

    v: Literal["1"]
    kind: Literal["ciphertext", "plaintext", "array"]
    m: PositiveInt
    t: int
    library: Literal["seal", "tenseal", "ciphermill"] = "seal"
    shape: _Shape | None = None
    batch: Annotated[int, Field(ge=0)] | None = None
    key: int | None = None
    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    coefficients: bool = False
    constant: bool = False
    first_slot_only: bool = False


class _HoldingId(str):
    """`Local` keeps an object for as long as something holds it, as this does."""

    leaves: Sequence[Chunk]

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def write(leaves: Sequence[Chunk], params: RlweParams, **fields: Any) -> str:
    objects = [_sources.stored_id(each.data) if isinstance(each, Leaf) else None for each in leaves]
    if None in objects or not isinstance(first := leaves[0], Leaf):
        detail = "this handle has no id until the session's `store` or `store_plain` has kept it"
        raise InvalidInputError("not-stored", detail)
    facts = Facts(v="1", kind=first.kind, m=params.m, t=params.t, **fields)  # type: ignore[arg-type]
    query = facts.model_dump(exclude_defaults=True)
    if facts.shape is not None:
        query["shape"] = "x".join(map(str, facts.shape))
    written = _HoldingId(f"{','.join(filter(None, objects))}?{urlencode(query)}")
    written.leaves = leaves
    return written


def read(text: str, params: RlweParams) -> tuple[list[str], Facts | None]:
    """The objects' ids, and the facts unless this is the id of a bare object."""
    objects, _, query = text.strip().partition("?")
    if not query:
        return [objects], None
    try:
        facts = Facts.model_validate(dict(parse_qsl(query, keep_blank_values=True)))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(
            "invalid-id",
            f"this id is damaged, or from a later release: `{first['loc'][0]}`: {first['msg']}",
        ) from None
    if (facts.m, facts.t) != (params.m, params.t):
        raise InvalidInputError("params-mismatch", "this was stored under other parameters")
    return objects.split(","), facts
