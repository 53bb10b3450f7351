"""A *call* is a job that brings its operands with it, and takes its outputs away.

Its request names operand N `operand_N`, or by its kind, as in `ciphertext_N`, to have that checked.
"""

import re

from ciphermill_core.summary import KINDS

_ANY_KIND = "operand"
_OPERAND_ID = re.compile(f"({'|'.join((_ANY_KIND, *KINDS))})_(0|[1-9][0-9]{{0,8}})")


def operand_id(kind: str | None, index: int) -> str:
    return f"{kind or _ANY_KIND}_{index}"


def parse_operand_id(object_id: str) -> tuple[str | None, int] | None:
    """The operand's kind and index, or None if this is the id of a stored object."""
    match = _OPERAND_ID.fullmatch(object_id)
    return match and (None if match[1] == _ANY_KIND else match[1], int(match[2]))
