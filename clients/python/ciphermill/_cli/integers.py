"""`ciphermill cnt`, `ciphermill cmnt` and `ciphermill int`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ciphermill import _sources
from ciphermill._cli.operation import Prepare, executor, run_operation
from ciphermill._cli.options import ApiKey, AsJson, Backend, InProcess, Out, Profile, Url, flag
from ciphermill._cli.text import as_decimal, read_decimal, read_text, warn_unless_raw
from ciphermill._errors import InvalidInputError
from ciphermill._executor import Executor, Operands
from ciphermill._flows import Flow, finished

cnt = typer.Typer(help="CNT: encrypt bits, and run circuits on them.", no_args_is_help=True)
cmnt = typer.Typer(help="CMNT: encrypt bits.", no_args_is_help=True)
plain = typer.Typer(help="Plain integers, as raw bytes, lowest first.", no_args_is_help=True)

_Bits = Annotated[str, typer.Argument(help="Such as 0110; - reads them from the input.")]
_Keys = Annotated[Path | None, flag("keys", "A folder from `keygen`, in place of --public-key.")]
_PublicKey = Annotated[str | None, flag("public-key", "A file or an object's id.")]


@cnt.command("encrypt")
def encrypt_cnt(
    bits: _Bits,
    keys: _Keys = None,
    public_key: _PublicKey = None,
    low_weight: Annotated[
        bool, flag("low-weight", "Sparse multipliers: weaker than the scheme's proof assumes.")
    ] = False,
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Encrypt each bit. Without --local, the service sees them."""
    key = _key_source(keys, public_key)
    prepare = _encryption(key, bits, op="cnt.encrypt", low_weight=low_weight)
    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json)


@cmnt.command("encrypt")
def encrypt_cmnt(
    bits: _Bits,
    keys: _Keys = None,
    public_key: _PublicKey = None,
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Encrypt each bit. Without --local, the service sees them."""
    prepare = _encryption(_key_source(keys, public_key), bits, op="cmnt.encrypt")
    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json)


@cnt.command()
def evaluate(
    circuit: Annotated[str, typer.Argument(help="Bristol Fashion: a file or an object's id.")],
    inputs: Annotated[list[str], typer.Argument(help="A file or an id for each input wire.")],
    keys: _Keys = None,
    public_key: _PublicKey = None,
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Run a Boolean circuit of any depth."""
    key = _key_source(keys, public_key)

    def prepare(where: Executor, operands: Operands) -> Flow[dict[str, Any]]:
        request: dict[str, Any] = {"op": "cnt.evaluate"}
        request["public_key"] = (yield from where._store_key(key, "public_key")).id
        request["circuit"] = operands.add(circuit, "circuit")
        request["inputs"] = [operands.add(each, "ciphertext") for each in inputs]
        return request

    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json)


@plain.command()
def multiply(
    a: str,
    b: str,
    modulus: Annotated[str | None, flag("modulus", "Reduce the product by this.")] = None,
    decimal: Annotated[
        bool, flag("decimal", "The files hold decimal text, not raw bytes, and so will --out.")
    ] = False,
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """A·B, of up to 2^28 bits each. Each integer is a file or an object's id."""
    given = {"a": a, "b": b} | ({} if modulus is None else {"modulus": modulus})
    integers = {source: _integer(source, decimal) for source in dict.fromkeys(given.values())}

    def prepare(where: Executor, operands: Operands) -> Flow[dict[str, Any]]:
        ids = [operands.add(integers[source], "integer") for source in given.values()]
        return finished({"op": "int.multiply", **dict(zip(given, ids, strict=True))})

    convert = as_decimal if decimal else bytes
    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json, convert)


def _integer(source: str, decimal: bool) -> str | bytes:
    if decimal and _sources.stored_id(source):
        raise InvalidInputError("invalid-request", f"--decimal reads files, and {source} is an id")
    if decimal:
        return read_decimal(Path(source))
    if Path(source).is_file():
        warn_unless_raw(Path(source))
    return source


def _key_source(keys: Path | None, public_key: str | None) -> str:
    if public_key is not None:
        return public_key
    if keys is None:
        raise InvalidInputError("invalid-request", "give --keys or --public-key")
    return str(keys / "public.key")


def _encryption(key: str, bits: str, **request: Any) -> Prepare:
    text = "".join((read_text(Path("-")) if bits == "-" else bits).split())

    def prepare(where: Executor, operands: Operands) -> Flow[dict[str, Any]]:
        public_key = (yield from where._store_key(key, "public_key")).id
        return request | {"public_key": public_key, "bits": text}

    return prepare
