"""`ciphermill fv`, `bgv` and `ckks`, which have the same commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ciphermill._cli.operation import executor, run_operation
from ciphermill._cli.options import ApiKey, AsJson, Backend, InProcess, Out, Profile, Url, flag
from ciphermill._cli.text import is_json, read_json_objects, read_text
from ciphermill._errors import InvalidInputError
from ciphermill._executor import Executor, Operands
from ciphermill._flows import Flow
from ciphermill._rlwe.keys import FILES

_Keys = Annotated[Path | None, flag("keys", "A folder from `keygen`, in place of the next flags.")]
_Params = Annotated[str | None, flag("params", "Saved parameters: a file or an object's id.")]
_RelinKeys = Annotated[str | None, flag("relin-keys", "A file or an object's id.")]
_GaloisKeys = Annotated[str | None, flag("galois-keys", "A file or an object's id.")]


def multiply(
    context: typer.Context,
    ciphertexts: Annotated[list[str], typer.Argument(help="Files or ids, taken two at a time.")],
    keys: _Keys = None,
    params: _Params = None,
    relin_keys: _RelinKeys = None,
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Multiply pairs of ciphertexts and relinearise the products. CKKS also rescales them."""
    if len(ciphertexts) % 2:
        raise InvalidInputError("invalid-request", f"{len(ciphertexts)} ciphertexts do not pair up")

    def prepare(where: Executor, operands: Operands) -> Flow[dict[str, Any]]:
        request = yield from _key_ids(where, keys, params=params, relin_keys=relin_keys)
        ids = [operands.add(each, "ciphertext") for each in ciphertexts]
        pairs = list(zip(ids[::2], ids[1::2], strict=True))
        return request | _products(_scheme(context), pairs)

    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json)


def evaluate(
    context: typer.Context,
    circuit: Annotated[
        Path, typer.Argument(help="JSON with `circuit` and `outputs`, or Bristol Fashion.")
    ],
    inputs: Annotated[
        list[str], typer.Argument(help="NAME=FILE for each input; for Bristol, a file a wire.")
    ],
    keys: _Keys = None,
    params: _Params = None,
    relin_keys: _RelinKeys = None,
    galois_keys: _GaloisKeys = None,
    out: Out = None,
    backend: Backend = "auto",
    profile: Profile = None,
    local: InProcess = False,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate a circuit. An object's id may stand for any input's file."""
    has_steps = is_json(read_text(circuit))

    def prepare(where: Executor, operands: Operands) -> Flow[dict[str, Any]]:
        request: dict[str, Any] = {"op": f"{_scheme(context)}.evaluate"}
        if has_steps:
            named = _named(inputs)
            request |= _one_circuit(circuit)
            ids = [operands.add(each, None) for each in named.values()]
            request["inputs"] = dict(zip(named, ids, strict=True))
        else:
            request["circuit"] = operands.add(circuit, "circuit")
            request["inputs"] = [operands.add(each, "ciphertext") for each in inputs]
            request |= {"manage_levels": True} if _scheme(context) == "bgv" else {}
        given = {"params": params, "relin_keys": relin_keys, "galois_keys": galois_keys}
        return request | (yield from _key_ids(where, keys, **given))

    run_operation(executor(local, url, api_key), prepare, backend, profile, out, as_json)


def commands(description: str) -> typer.Typer:
    """To be added under a scheme's name."""
    app = typer.Typer(help=description, no_args_is_help=True)
    app.command()(multiply)
    app.command()(evaluate)
    return app


def _scheme(context: typer.Context) -> str:
    assert context.parent is not None
    return str(context.parent.info_name)


def _products(scheme: str, pairs: list[tuple[str, str]]) -> dict[str, Any]:
    if scheme == "fv":
        return {"op": "fv.multiply", "pairs": pairs}
    inputs = {
        f"{side}{i}": x for i, pair in enumerate(pairs) for side, x in zip("ab", pair, strict=True)
    }
    steps = [
        {"out": f"product {i}", "op": "multiply", "args": [f"a{i}", f"b{i}"]}
        for i in range(len(pairs))
    ]
    circuit = {"inputs": inputs, "circuit": steps, "outputs": [step["out"] for step in steps]}
    return {"op": f"{scheme}.evaluate", "manage_levels": True, **circuit}


def _key_ids(where: Executor, folder: Path | None, **given: str | None) -> Flow[dict[str, Any]]:
    ids = {}
    for kind, source in given.items():
        if source is None and folder and (kind == "params" or (folder / FILES[kind]).exists()):
            source = str(folder / FILES[kind])
        if source is not None:
            ids[kind] = (yield from where._store_key(source, kind)).id
    if "params" not in ids:
        raise InvalidInputError("invalid-request", "give --keys, or --params and the keys")
    return ids


def _named(inputs: list[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for text in inputs:
        name, _, source = text.partition("=")
        if not source or name in named:
            raise InvalidInputError("invalid-request", f"{text!r} is not NAME=FILE with a new name")
        named[name] = source
    return named


def _one_circuit(path: Path) -> dict[str, Any]:
    first, *others = read_json_objects(path)
    if others or "circuit" not in first:
        raise InvalidInputError(
            "malformed-file", f"{path} must hold one object, with `circuit` and `outputs`"
        )
    return first
