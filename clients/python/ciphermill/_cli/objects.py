"""`ciphermill objects`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ciphermill._cli.options import ApiKey, AsJson, Limit, Url, flag
from ciphermill._cli.output import show, show_table
from ciphermill._client import Client
from ciphermill._models import StoredObject
from ciphermill_core.summary import KINDS

app = typer.Typer(help="Stored keys, ciphertexts and operands.", no_args_is_help=True)

_Kind = Annotated[str | None, flag("kind", f"One of {', '.join(KINDS)}.")]


@app.command()
def upload(
    files: list[Path],
    kind: _Kind = None,
    expires_in: Annotated[float | None, flag("expires-in", "Seconds to keep them for.")] = None,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Store files and print their ids. With --kind they are checked at once."""
    with Client(url, api_key=api_key) as client:
        stored = client.upload_many(files, kind=kind, expires_in=expires_in)
    show(as_json, stored, *(item.id for item in stored))


@app.command()
def download(
    object_id: str, file: Path, url: Url = None, api_key: ApiKey = None, as_json: AsJson = False
) -> None:
    """Save an object as a file."""
    with Client(url, api_key=api_key) as client:
        client.download_to(object_id, file)
    show(as_json, {"files": [file]}, str(file))


@app.command("list")
def list_objects(
    kind: _Kind = None,
    limit: Limit = 100,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """List objects, newest first."""
    with Client(url, api_key=api_key) as client:
        stored = client.objects(kind=kind, limit=limit)
    _show_objects(as_json, stored, stored)


@app.command()
def info(object_id: str, url: Url = None, api_key: ApiKey = None, as_json: AsJson = False) -> None:
    """Describe an object."""
    with Client(url, api_key=api_key) as client:
        stored = client.info(object_id)
    _show_objects(as_json, stored, [stored])


@app.command()
def delete(
    object_ids: list[str], url: Url = None, api_key: ApiKey = None, as_json: AsJson = False
) -> None:
    """Remove objects."""
    with Client(url, api_key=api_key) as client:
        client.delete(*object_ids)
    show(as_json, {"deleted": object_ids})


def _show_objects(as_json: bool, value: object, stored: Sequence[StoredObject]) -> None:
    rows = (
        (
            o.id,
            o.kind,
            f"{o.size:,}",
            f"{o.created_at:%F %T}",
            o.expires_at and f"{o.expires_at:%F %T}",
        )
        for o in stored
    )
    show_table(as_json, value, ("id", "kind", "bytes", "created (UTC)", "expires"), rows)
