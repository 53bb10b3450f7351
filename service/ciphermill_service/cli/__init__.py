"""The `ciphermill` command: the SDK's commands and the service's.

Commands import the service only when they run, so that the others start quickly.
"""

from ciphermill._cli import app
from ciphermill_bench.cli import bench
from ciphermill_service.cli import backup, doctor, keys, overlay, running
from ciphermill_service.cli.common import PANEL

app.command(rich_help_panel=PANEL)(running.serve)
app.command(rich_help_panel=PANEL)(running.worker)
app.command(rich_help_panel=PANEL)(doctor.doctor)
app.command(rich_help_panel=PANEL)(bench)
app.command(rich_help_panel=PANEL)(backup.backup)
app.command(rich_help_panel=PANEL)(backup.restore)
app.add_typer(keys.app, name="keys", rich_help_panel=PANEL)
app.add_typer(overlay.app, name="overlay", rich_help_panel=PANEL)


def main() -> None:
    app(prog_name="ciphermill")
