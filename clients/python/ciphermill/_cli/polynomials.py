"""`ciphermill poly`."""

from typing import Annotated, Any

import typer

from ciphermill._cli.operation import executor, run_operation
from ciphermill._cli.options import ApiKey, AsJson, Backend, InProcess, Out, Profile, Url, flag
from ciphermill._executor import Executor, Operands
from ciphermill._flows import Flow, finished

app = typer.Typer(help="Plain polynomials, as JSON arrays.", no_args_is_help=True)


@app.command()
def multiply(
    a: str,
    b: str,
    f: Annotated[str, flag("f", "The monic modulus.")],
    q: Annotated[str, flag("q", "The coefficients' modulus, in decimal.")],
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """A·B modulo f and q. Each polynomial is a file or an object's id."""

    def prepare(where: Executor, operands: Operands) -> Flow[dict[str, Any]]:
        ids = [operands.add(each, "polynomial") for each in [a, b, f]]
        return finished({"op": "poly.multiply", "q": q, **dict(zip("abf", ids, strict=True))})

    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json)
