"""Random identifiers."""

import re
import secrets
from typing import Annotated

from pydantic import StringConstraints

_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"

Identifier = Annotated[str, StringConstraints(pattern=_PATTERN)]


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def well_formed(text: str) -> bool:
    return re.fullmatch(_PATTERN, text) is not None
