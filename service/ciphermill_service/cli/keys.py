"""`ciphermill keys`: API keys, kept in the ledger as hashes."""

from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ciphermill import InvalidInputError, NotFoundError
from ciphermill._cli.options import AsJson, flag
from ciphermill._cli.output import show, show_table
from ciphermill_service.cli.common import DataDir, LedgerUrl, run
from ciphermill_service.ids import well_formed

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from ciphermill_service.settings import Settings

T = TypeVar("T")

app = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")


@app.command()
def create(
    tenant: Annotated[str, flag("tenant", "Whose objects and jobs it reaches.")] = "default",
    label: Annotated[str, flag("label", "A note for the list of keys.")] = "",
    operator: Annotated[bool, flag("operator", "Also figures that cover all tenants.")] = False,
    data_dir: DataDir = None,
    ledger_url: LedgerUrl = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, this once. From the first key on, every request needs one."""
    from ciphermill_service.tenants.repository import create_key

    if not well_formed(tenant):
        detail = "a tenant's name is 1 to 64 letters, digits, hyphens and underscores"
        raise InvalidInputError("invalid-request", detail)
    key_id, key = _in_ledger(
        lambda db: create_key(db, tenant, label, operator), data_dir, ledger_url, existing=False
    )
    show(as_json, {"id": key_id, "tenant": tenant, "key": key}, key)


@app.command("list")
def list_keys(
    data_dir: DataDir = None, ledger_url: LedgerUrl = None, as_json: AsJson = False
) -> None:
    """List the keys' ids. The keys themselves are not kept."""
    from ciphermill_service.tenants import repository

    keys = [
        {
            "id": row.id,
            "tenant": row.tenant_id,
            "operator": row.operator,
            "created_at": _moment(row.created_at),
            "revoked_at": row.revoked_at and _moment(row.revoked_at),
            "label": row.label,
        }
        for row in _in_ledger(repository.list_keys, data_dir, ledger_url)
    ]
    headers = ("id", "tenant", "operator", "created", "revoked", "label")
    show_table(as_json, keys, headers, (list(key.values()) for key in keys))


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(help="An id from `keys list`.")],
    data_dir: DataDir = None,
    ledger_url: LedgerUrl = None,
    as_json: AsJson = False,
) -> None:
    """Stop a key from working, within a second. The tenant's objects and jobs stay."""
    from ciphermill_service.tenants.repository import revoke_key

    if not _in_ledger(lambda db: revoke_key(db, key_id), data_dir, ledger_url):
        raise NotFoundError("not-found", "no key has that id; `ciphermill keys list` shows them")
    show(as_json, {"id": key_id, "revoked": True}, f"revoked {key_id}")


def _in_ledger(
    change: Callable[["Connection"], T],
    data_dir: Path | None,
    ledger_url: str | None,
    *,
    existing: bool = True,
) -> T:
    from ciphermill_service.runtime import open_ledger

    async def apply(settings: "Settings") -> T:
        async with open_ledger(settings, existing=existing) as ledger:
            return await ledger.write(change)

    return run(apply, data_dir=data_dir, ledger_url=ledger_url)


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="seconds")
