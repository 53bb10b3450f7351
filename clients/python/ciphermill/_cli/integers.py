"""`ciphermill cnt`, `ciphermill cmnt` and `ciphermill int`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ciphermill._cli.operation import Prepare, run_operation
from ciphermill._cli.options import ApiKey, AsJson, Backend, Out, Url, flag
from ciphermill._cli.text import read_text
from ciphermill._client import Client
from ciphermill._errors import InvalidInputError
from ciphermill._flows import Flow
from ciphermill._scratch import Scratch, key_id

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
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Encrypt each bit. The service sees them."""
    client = Client(url, api_key=api_key)
    key = _key_source(keys, public_key)
    prepare = _encryption(client, key, bits, op="cnt.encrypt", low_weight=low_weight)
    run_operation(client, prepare, backend, out, as_json)


@cmnt.command("encrypt")
def encrypt_cmnt(
    bits: _Bits,
    keys: _Keys = None,
    public_key: _PublicKey = None,
    out: Out = None,
    backend: Backend = "auto",
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Encrypt each bit. The service sees them."""
    client = Client(url, api_key=api_key)
    prepare = _encryption(client, _key_source(keys, public_key), bits, op="cmnt.encrypt")
    run_operation(client, prepare, backend, out, as_json)


@cnt.command()
def evaluate(
    circuit: Annotated[str, typer.Argument(help="Bristol Fashion: a file or an object's id.")],
    inputs: Annotated[list[str], typer.Argument(help="A file or an id for each input wire.")],
    keys: _Keys = None,
    public_key: _PublicKey = None,
    out: Out = None,
    backend: Backend = "auto",
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Run a Boolean circuit of any depth."""
    client, key = Client(url, api_key=api_key), _key_source(keys, public_key)

    def prepare(scratch: Scratch) -> Flow[dict[str, Any]]:
        request: dict[str, Any] = {"op": "cnt.evaluate"}
        request["public_key"] = yield from key_id(client, key, "public_key")
        [request["circuit"]] = yield from scratch.upload([circuit], "circuit")
        request["inputs"] = yield from scratch.upload(inputs, "ciphertext")
        return request

    run_operation(client, prepare, backend, out, as_json)


@plain.command()
def multiply(
    a: str,
    b: str,
    modulus: Annotated[str | None, flag("modulus", "Reduce the product by this.")] = None,
    out: Out = None,
    backend: Backend = "auto",
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """A·B, of up to 2^28 bits each. Each integer is a file or an object's id."""
    given = {"a": a, "b": b} | ({} if modulus is None else {"modulus": modulus})

    def prepare(scratch: Scratch) -> Flow[dict[str, Any]]:
        ids = yield from scratch.upload(list(given.values()), "integer")
        return {"op": "int.multiply", **dict(zip(given, ids, strict=True))}

    run_operation(Client(url, api_key=api_key), prepare, backend, out, as_json)


def _key_source(keys: Path | None, public_key: str | None) -> str:
    if public_key is not None:
        return public_key
    if keys is None:
        raise InvalidInputError("invalid-request", "give --keys or --public-key")
    return str(keys / "public.key")


def _encryption(client: Client, key: str, bits: str, **request: Any) -> Prepare:
    text = "".join((read_text(Path("-")) if bits == "-" else bits).split())

    def prepare(_: Scratch) -> Flow[dict[str, Any]]:
        public_key = yield from key_id(client, key, "public_key")
        return request | {"public_key": public_key, "bits": text}

    return prepare
