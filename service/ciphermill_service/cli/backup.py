"""`ciphermill backup` and `ciphermill restore`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ciphermill._cli.options import AsJson
from ciphermill._cli.output import show
from ciphermill._progress import progress_bar
from ciphermill_service.cli.common import DataDir, LedgerUrl, StoreUrl, run

if TYPE_CHECKING:
    from ciphermill_service.backup.service import Report


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    data_dir: DataDir = None,
    ledger_url: LedgerUrl = None,
    store_url: StoreUrl = None,
    as_json: AsJson = False,
) -> None:
    """Copy the ledger and every object to a folder, while the service runs or not."""
    from ciphermill_service.backup import service

    with progress_bar("backing up") as progress:
        command = partial(service.back_up, folder=folder.absolute(), progress=progress)
        report = run(command, data_dir=data_dir, ledger_url=ledger_url, store_url=store_url)
    _show(report, as_json)


def restore(
    folder: Annotated[Path, typer.Argument(help="A folder that `backup` wrote.")],
    data_dir: DataDir = None,
    ledger_url: LedgerUrl = None,
    store_url: StoreUrl = None,
    as_json: AsJson = False,
) -> None:
    """Fill a new ledger and its store from a backup, embedded or on PostgreSQL and S3."""
    from ciphermill_service.backup import service

    with progress_bar("restoring") as progress:
        command = partial(service.restore, folder=folder, progress=progress)
        report = run(command, data_dir=data_dir, ledger_url=ledger_url, store_url=store_url)
    _show(report, as_json)


def _show(report: "Report", as_json: bool) -> None:
    """Damage does not stop a copy, but it does fail the command."""
    lines = [f"copied {report.objects:,} objects, {report.bytes:,} bytes"]
    if report.jobs_failed:
        lines.append(f"{report.jobs_failed:,} open jobs are failed in the copy, lacking an input")
    show(as_json, report, *lines, *(f"damaged: {name}" for name in report.damaged))
    if report.damaged:
        raise typer.Exit(1)
