"""Commands that use the secret key, and so never reach the service."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from ciphermill import _sources
from ciphermill._cli.options import AsJson, KeysFolder, flag
from ciphermill._cli.output import show
from ciphermill._cli.text import parse_integers, parse_numbers, read_text
from ciphermill._errors import InvalidInputError
from ciphermill._integer_keys import IntegerKeys
from ciphermill._rlwe import self_check
from ciphermill._rlwe.ckks_keys import CkksKeys
from ciphermill._rlwe.keys import FILES, BgvKeys, FvKeys
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.named import NAMES_BY_SCHEME


class Scheme(str, Enum):
    CNT = "cnt"
    CMNT = "cmnt"
    FV = "fv"
    BGV = "bgv"
    CKKS = "ckks"


_SETS = "; ".join(
    f"for {name.upper()}, {', '.join(sets)}" for name, sets in NAMES_BY_SCHEME.items()
)
_DEFAULT_DIGITS = 4


def keygen(
    scheme: Annotated[Scheme, flag("scheme", "The scheme.")],
    params: Annotated[str, flag("params", f"toy, small, medium or large; {_SETS}.")],
    out: Annotated[Path, flag("out", "The folder to write to.")],
    t: Annotated[int | None, flag("t", "FV's or BGV's t, if not the set's own.")] = None,
    prime_bits: Annotated[
        str, flag("prime-bits", "Sizes of primes, such as 50,30,30,50, if not the set's own.")
    ] = "",
    rotations: Annotated[
        str,
        flag(
            "rotations",
            "Galois keys: `all`, or steps such as 1,2,-1. 0 swaps rows, or under CKKS conjugates.",
        ),
    ] = "",
    galois_elements: Annotated[
        str, flag("galois-elements", "More Galois keys, by odd elements such as 8193,4097.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Make a key set. Keep secret.key to yourself."""
    _sources.check_no_keys(out, ["secret.key", *FILES.values()])
    keys: FvKeys | BgvKeys | CkksKeys | IntegerKeys
    steps = parse_integers(rotations) if rotations.strip() and rotations != "all" else []
    options: dict[str, Any] = {
        "prime_bits": parse_integers(prime_bits) if prime_bits.strip() else None,
        "rotations": "all" if rotations == "all" else steps,
        "galois_elements": parse_integers(galois_elements) if galois_elements.strip() else [],
    }
    if scheme in (Scheme.FV, Scheme.BGV):
        keys = (FvKeys if scheme is Scheme.FV else BgvKeys).generate(params, t=t, **options)
    elif t is not None:
        raise InvalidInputError("invalid-request", "--t is for FV and BGV only")
    elif scheme is Scheme.CKKS:
        keys = CkksKeys.generate(params, **options)
    elif given := [name for name, value in options.items() if value]:
        name = given[0].replace("_", "-")
        raise InvalidInputError("invalid-request", f"--{name} is for FV, BGV and CKKS only")
    else:
        keys = IntegerKeys.generate(scheme.value, params)
    files = keys.save(out)
    summary = {"files": files, "security_bits": keys.security_bits}
    show(as_json, summary, *map(str, files), f"security: about {keys.security_bits} bits")


def encrypt(
    values: Annotated[
        str, typer.Argument(help="Numbers, one a slot, such as 1,2,3; - reads the input.")
    ],
    keys: KeysFolder,
    out: Annotated[Path, flag("out", "The file to write.")],
    scale_bits: Annotated[
        int | None, flag("scale-bits", "CKKS's scale, as a power of 2.", min=1, max=1000)
    ] = None,
    coefficients: Annotated[
        bool,
        flag("coefficients", "They are an FV or BGV polynomial's coefficients, lowest first."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Encrypt numbers under FV, BGV or CKKS. Put `--` before a list that starts with a minus."""
    text, key_set = read_text(Path("-")) if values == "-" else values, _load(keys)
    _only_for_ckks(key_set, {"--scale-bits": scale_bits})
    _check_coefficients(key_set, coefficients)
    vector: list[Any] = (parse_numbers if isinstance(key_set, CkksKeys) else parse_integers)(text)
    if len(vector) > key_set.slots > 0 and not coefficients:
        raise InvalidInputError(
            "too-many-values", f"{len(vector)} values do not fit in {key_set.slots} slots"
        )
    if isinstance(key_set, CkksKeys):
        ciphertext = key_set.encrypt(vector, scale=None if scale_bits is None else 2.0**scale_bits)
    else:
        ciphertext = key_set.encrypt(vector, coefficients=coefficients)
    with _sources.replacing(out) as file:
        file.write(bytes(ciphertext))
    show(as_json, {"files": [out]}, str(out))


def decrypt(
    files: Annotated[list[Path], typer.Argument(help="Ciphertexts.")],
    keys: KeysFolder,
    signed: Annotated[bool, flag("signed", "Print FV's or BGV's values around zero.")] = False,
    slots: Annotated[
        int | None, flag("slots", "Print this many slots, not all up to the last non-zero.", min=1)
    ] = None,
    digits: Annotated[
        int | None,
        flag("digits", "Round CKKS's values to so many decimals.", min=0, show_default="4"),
    ] = None,
    as_complex: Annotated[bool, flag("complex", "Print CKKS's imaginary parts too.")] = False,
    coefficients: Annotated[
        bool, flag("coefficients", "Print an FV or BGV polynomial's coefficients, not its slots.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Decrypt ciphertexts: a line of values for each, or under CNT and CMNT one line of bits."""
    key_set = _load(keys) if (keys / FILES["params"]).exists() else None
    _only_for_ckks(key_set, {"--digits": digits, "--complex": as_complex or None})
    _check_coefficients(key_set, coefficients)
    if key_set is None:
        bits = list(map(IntegerKeys.load(keys).decrypt, files))
        return show(as_json, bits, "".join(map(str, bits)))
    vectors: list[list[Any]]
    if isinstance(key_set, CkksKeys):
        places = _DEFAULT_DIGITS if digits is None else digits
        found = (key_set.decrypt(file, as_complex=as_complex)[:slots] for file in files)
        vectors = [[_rounded(value, places) for value in vector] for vector in found]
    else:
        vectors = [
            key_set.decrypt(file, signed=signed, coefficients=coefficients)[:slots]
            for file in files
        ]
    for vector in vectors:
        while slots is None and len(vector) > 1 and vector[-1] == 0:
            vector.pop()
    lines = [",".join(str(value).strip("()") for value in vector) for vector in vectors]
    if as_complex:
        vectors = [[{"real": z.real, "imag": z.imag} for z in vector] for vector in vectors]
    show(as_json, vectors, *lines)


def check_keys(keys: KeysFolder, as_json: AsJson = False) -> None:
    """Check that the evaluation keys were made under the secret key beside them."""
    self_check.check_keys(_load(keys))
    show(as_json, {"ok": True}, "every evaluation key belongs to secret.key")


def _load(folder: Path) -> FvKeys | BgvKeys | CkksKeys:
    """The keys of whichever scheme the folder's parameters name."""
    scheme = formats.load_params(_sources.read(folder / FILES["params"])).scheme
    if scheme == "ckks":
        return CkksKeys.load(folder)
    return (FvKeys if scheme == "fv" else BgvKeys).load(folder)


def _only_for_ckks(key_set: object, flags: dict[str, object]) -> None:
    for name, value in flags.items():
        if value is not None and not isinstance(key_set, CkksKeys):
            raise InvalidInputError("invalid-request", f"{name} is for CKKS only")


def _check_coefficients(key_set: object, coefficients: bool) -> None:
    if coefficients and not isinstance(key_set, FvKeys | BgvKeys):
        raise InvalidInputError("invalid-request", "--coefficients is for FV and BGV only")


def _rounded(value: complex, digits: int) -> complex:
    """Adding zero turns −0.0 into 0.0."""
    real, imaginary = (round(part, digits) + 0.0 for part in (value.real, value.imag))
    return complex(real, imaginary) if isinstance(value, complex) else real
