"""`ciphermill poly`."""

from typing import Annotated, Any

import typer

from ciphermill._cli.operation import run_operation
from ciphermill._cli.options import ApiKey, AsJson, Backend, Out, Url, flag
from ciphermill._client import Client
from ciphermill._flows import Flow
from ciphermill._scratch import Scratch

app = typer.Typer(help="Plain polynomials, as JSON arrays.", no_args_is_help=True)


@app.command()
def multiply(
    a: str,
    b: str,
    f: Annotated[str, flag("f", "The monic modulus.")],
    q: Annotated[str, flag("q", "The coefficients' modulus, in decimal.")],
    out: Out = None,
    backend: Backend = "auto",
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """A·B modulo f and q. Each polynomial is a file or an object's id."""

    def prepare(scratch: Scratch) -> Flow[dict[str, Any]]:
        ids = yield from scratch.upload([a, b, f], "polynomial")
        return {"op": "poly.multiply", "q": q, **dict(zip("abf", ids, strict=True))}

    run_operation(Client(url, api_key=api_key), prepare, backend, out, as_json)
