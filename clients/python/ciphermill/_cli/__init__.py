"""The commands that need only the SDK. The service adds its own to `app`."""

from typing import Annotated

import typer

from ciphermill import __version__
from ciphermill._cli import circuits, integers, jobs, keys, objects, polynomials
from ciphermill._cli.output import ReportingGroup

app = typer.Typer(
    cls=ReportingGroup,
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables could print a secret key.
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"ciphermill {__version__}")
        raise typer.Exit


@app.callback()
def _ciphermill(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Accelerated homomorphic operations. Each flag is also a CIPHERMILL_* variable."""


for _command in (keys.keygen, keys.encrypt, keys.decrypt, keys.check_keys):
    app.command(rich_help_panel="Keys, on this machine")(_command)
for _name, _description in {
    "fv": "FV (BFV) ciphertexts, as SEAL saves them.",
    "bgv": "BGV ciphertexts, as SEAL 4 saves them.",
    "ckks": "CKKS ciphertexts, as SEAL saves them.",
}.items():
    app.add_typer(circuits.commands(_description), name=_name, rich_help_panel="Operations")
app.add_typer(integers.cnt, name="cnt", rich_help_panel="Operations")
app.add_typer(integers.cmnt, name="cmnt", rich_help_panel="Operations")
app.add_typer(integers.plain, name="int", rich_help_panel="Operations")
app.add_typer(polynomials.app, name="poly", rich_help_panel="Operations")
app.add_typer(objects.app, name="objects", rich_help_panel="What the service holds")
app.add_typer(jobs.app, name="jobs", rich_help_panel="What the service holds")
app.command(rich_help_panel="What the service holds")(jobs.backends)
