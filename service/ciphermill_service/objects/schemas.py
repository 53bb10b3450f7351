"""Objects as clients see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from ciphermill_core.evaluator.requests import StrictModel
from ciphermill_core.summary import KINDS
from ciphermill_service.ids import Identifier

Kind = Literal[KINDS]  # type: ignore[valid-type]


class ObjectInfo(BaseModel):
    id: str
    size: int
    kind: str | None = Field(description="What its header says it is, if that could be told.")
    scheme: str | None = Field(
        description="SEAL's keys, and fresh BGV ciphertexts, do not name theirs and show as `fv`."
    )
    sha256: str | None = Field(description="Of an upload. Outputs have none.")
    created_at: datetime
    expires_at: datetime | None


class ObjectList(BaseModel):
    items: list[ObjectInfo]


class ObjectPage(ObjectList):
    next: str | None = Field(description="The `cursor` of the next page.")


class ObjectIds(StrictModel):
    ids: list[Identifier] = Field(fail_fast=True)
