"""Random identifiers."""

import re
import secrets

from ciphermill_core.evaluator.requests import ID_PATTERN, ObjectId

Identifier = ObjectId


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def well_formed(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None
