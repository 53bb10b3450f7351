"""Pages of a listing, newest first, at a cost that does not grow with the table."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from sqlalchemy import Connection, Row, Select, Table, select

from ciphermill_service.ledger.schema import installation
from ciphermill_service.problems import ProblemError

#: The most rows that one round of housekeeping touches.
CHORE_ROWS = 5000


#: A value for each column that must have it. None and False filter nothing.
Filters = Mapping[str, str | bool | None]


class PageRequest(NamedTuple):
    limit: int
    cursor: str | None


def page(
    db: Connection,
    table: Table,
    owned: Select[Any],
    filters: Filters,
    wanted: PageRequest,
) -> tuple[Sequence[Row[Any]], str | None]:
    """The rows that match every filter that is set, and the cursor after them if there are more."""
    query = owned.where(*(table.c[name] == value for name, value in filters.items() if value))
    if wanted.cursor is not None:
        query = query.where(table.c.seq < _open_cursor(db, wanted.cursor))
    rows = db.execute(query.order_by(table.c.seq.desc()).limit(wanted.limit + 1)).all()
    shown = rows[: wanted.limit]
    return shown, cursor_after(db, shown[-1]) if len(rows) > len(shown) else None


def _cipher(db: Connection) -> Cipher[modes.ECB]:
    """A cursor is a row's number as one AES block: gaps between numbers would show a tenant how
    much the others store and run."""
    key = hashlib.sha256(db.execute(select(installation.c.secret)).scalar_one().encode()).digest()
    return Cipher(algorithms.AES(key), modes.ECB())


def cursor_after(db: Connection, row: Row[Any]) -> str:
    return _cipher(db).encryptor().update(row.seq.to_bytes(16, "big")).hex()


def _open_cursor(db: Connection, cursor: str) -> int:
    seq = int.from_bytes(_cipher(db).decryptor().update(bytes.fromhex(cursor)), "big")
    if seq >> 63:
        detail = "the cursor is not one that a listing returned"
        raise ProblemError(422, "invalid-request", detail, field="cursor")
    return seq
