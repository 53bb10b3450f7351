"""Commands that use the secret key, and so never reach the service."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ciphermill import _sources
from ciphermill._cli.options import AsJson, KeysFolder, flag
from ciphermill._cli.output import show
from ciphermill._cli.text import parse_integers, read_text
from ciphermill._errors import InvalidInputError
from ciphermill._integer_keys import IntegerKeys
from ciphermill._rlwe import self_check
from ciphermill._rlwe.keys import FILES, FvKeys
from ciphermill_core.rlwe.named import NAMES


class Scheme(str, Enum):
    CNT = "cnt"
    CMNT = "cmnt"
    FV = "fv"


def keygen(
    scheme: Annotated[Scheme, flag("scheme", "The scheme.")],
    params: Annotated[
        str, flag("params", f"toy, small, medium or large; for FV, {', '.join(NAMES)}.")
    ],
    out: Annotated[Path, flag("out", "The folder to write to.")],
    t: Annotated[int | None, flag("t", "FV's plaintext modulus, if not the set's own.")] = None,
    rotations: Annotated[
        str, flag("rotations", "FV's Galois keys: `all`, or steps such as 1,2,-1. 0 swaps rows.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Make a key set. Keep secret.key to yourself."""
    _sources.check_no_keys(out, ["secret.key", *FILES.values()])
    keys: FvKeys | IntegerKeys
    if scheme is Scheme.FV:
        steps = parse_integers(rotations) if rotations.strip() and rotations != "all" else []
        keys = FvKeys.generate(params, t=t, rotations="all" if rotations == "all" else steps)
    elif t is not None or rotations:
        raise InvalidInputError("invalid-request", "--t and --rotations are for FV only")
    else:
        keys = IntegerKeys.generate(scheme.value, params)
    files = keys.save(out)
    summary = {"files": files, "security_bits": keys.security_bits}
    show(as_json, summary, *map(str, files), f"security: about {keys.security_bits} bits")


def encrypt(
    values: Annotated[
        str, typer.Argument(help="Integers, one a slot, such as 1,2,3; - reads the input.")
    ],
    keys: KeysFolder,
    out: Annotated[Path, flag("out", "The file to write.")],
    as_json: AsJson = False,
) -> None:
    """Encrypt integers under FV. Put `--` before a list that starts with a minus."""
    vector = parse_integers(read_text(Path("-")) if values == "-" else values)
    key_set = FvKeys.load(keys)
    if len(vector) > key_set.slots > 0:
        raise InvalidInputError(
            "too-many-values", f"{len(vector)} values do not fit in {key_set.slots} slots"
        )
    with _sources.replacing(out) as file:
        file.write(bytes(key_set.encrypt(vector)))
    show(as_json, {"files": [out]}, str(out))


def decrypt(
    files: Annotated[list[Path], typer.Argument(help="Ciphertexts.")],
    keys: KeysFolder,
    signed: Annotated[bool, flag("signed", "Print FV's values around zero.")] = False,
    slots: Annotated[
        int | None, flag("slots", "Print this many slots, not all up to the last non-zero.", min=1)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Decrypt ciphertexts: a line of values for each under FV, or one line of bits."""
    if not (keys / FILES["params"]).exists():
        bits = list(map(IntegerKeys.load(keys).decrypt, files))
        return show(as_json, bits, "".join(map(str, bits)))
    key_set = FvKeys.load(keys)
    vectors = [key_set.decrypt(file, signed=signed)[:slots] for file in files]
    for vector in vectors:
        while slots is None and len(vector) > 1 and vector[-1] == 0:
            vector.pop()
    show(as_json, vectors, *(",".join(map(str, vector)) for vector in vectors))


def check_keys(keys: KeysFolder, as_json: AsJson = False) -> None:
    """Check that FV's evaluation keys were made under the secret key beside them."""
    self_check.check_keys(FvKeys.load(keys))
    show(as_json, {"ok": True}, "every evaluation key belongs to secret.key")
