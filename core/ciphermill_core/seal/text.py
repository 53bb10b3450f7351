"""SEAL objects that have been through text, and what other bytes seem to be."""

import base64
import binascii
import codecs
import re

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.limits import MAX_BASE64_BYTES, MIB

_BASE64_MAGIC = b"XqEQ"
_WHITESPACE = b" \t\r\n"
_MAGIC = b"\x5e\xa1\x10"
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BASE64 = re.compile(rb"[\w+/]*")
# Where base64 or hexadecimal starts, after any quote or byte order mark.
_LETTERS = re.compile(rb"[\w+/-]{16}")
_HEX = re.compile(rb"[0-9a-fA-F]*")
# A list of numbers, bare or as JavaScript writes a Buffer or a Uint8Array.
_BYTE_ARRAY = re.compile(rb'\[\s*-?\d{1,3}\s*,|"0"\s*:\s*\d')
_BYTE = re.compile(rb'(?<!["\d])-?\d{1,3}(?![\d"])')
_HEAD_BYTES = 256
# A TenSEAL context has its secret key after the public one, whose base64 takes up to 11 MiB.
_TENSEAL_BASE64_BYTES = 16 * MIB

# What the magic bytes 5E A1 10 turn into, and how.
_ACCIDENTS = {
    (b"^\xc2\xa1\x10", b"^\xc2\xb0\x10"): "it was decoded as 8-bit text and saved as UTF-8",
    (b"^\xef\xbf\xbd\x10", b"^?\x10", b"^\x10"): "its bytes above 127 were replaced or dropped",
    (codecs.BOM_UTF8 + b"^",): "it starts with a UTF-8 byte order mark",
    (b"\xff\xfe^\x00", b"\xfe\xff\x00^", b"^\x00"): "it was saved as UTF-16",
    (b"\xff\xfeX\x00q\x00", b"\xfe\xff\x00X\x00q", b"X\x00q\x00"): "its base64 was saved as UTF-16",
    (b"b'^\\xa1", b'b"^\\xa1', b"b'XqEQ"): "it is Python's str() of the bytes",
    (b'"XqEQ', b"'XqEQ"): "its base64 is in quotes",
    (b"5ea110", b"5EA110"): "it is in hexadecimal",
}


def to_binary(data: Buffer) -> memoryview:
    """The object's bytes, decoded if they are base64."""
    view = memoryview(data)
    head = bytes(view[:64]).removeprefix(codecs.BOM_UTF8).lstrip(_WHITESPACE)
    if not head.startswith(_BASE64_MAGIC):
        return view
    if len(view) > MAX_BASE64_BYTES:
        raise TooLargeError(
            "object-too-large", f"base64 is limited to {MAX_BASE64_BYTES} bytes; send raw bytes"
        )
    letters = bytes(view).removeprefix(codecs.BOM_UTF8).translate(_FROM_URL_SAFE, _WHITESPACE)
    padding = b"=" * (-len(letters) % 4)
    try:
        decoded = base64.b64decode(letters + padding, validate=True)
    except binascii.Error as error:
        raise _bad_base64(str(error)) from error
    # URL-safe base64 often has no padding. Only the size in SEAL's header tells that from a cut.
    if padding and int.from_bytes(decoded[8:16], "little") != len(decoded):
        raise _bad_base64("it does not have the length that its header states")
    return memoryview(decoded)


def base64_head(data: Buffer) -> bytes:
    """What can be decoded of the start of any base64 of a SEAL object, however it is quoted."""
    start = _sample(data, 0, _HEAD_BYTES).find(_BASE64_MAGIC, 0, 64)
    return b"" if start < 0 else _from_base64(_sample(data, start, MIB))


def written_head(data: Buffer) -> tuple[str, bytes]:
    """If this is text that spells out an object of a known library: how, and its first bytes."""
    if data[: len(_MAGIC)] == _MAGIC:
        return "", b""
    head = _sample(data, 0, _HEAD_BYTES)
    for name, start, decode in (
        ("a JSON array of bytes", _BYTE_ARRAY, _from_byte_array),
        ("base64", _LETTERS, _from_base64),
        ("hexadecimal", _LETTERS, _from_hex),
    ):
        if (found := start.search(head)) and (library := _library(decode(head[found.start() :]))):
            limit = _TENSEAL_BASE64_BYTES if (name, library) == ("base64", "TenSEAL") else MIB
            return name, decode(_sample(data, found.start(), limit))
    decoded = base64_head(data)
    return "base64" * bool(decoded), decoded


def not_seal(view: memoryview) -> BadInputError:
    """Why bytes that lack SEAL's magic cannot be read."""
    head = bytes(view[:1024])
    for prefixes, accident in _ACCIDENTS.items():
        if head.startswith(prefixes):
            return mangled(accident)
    spelling, decoded = written_head(view)
    library = _library(decoded or head)
    if library == "TenSEAL":
        decode = f" in {spelling}; decode it, and" if spelling else ";"
        finding = f"it seems to be a TenSEAL object{decode} give its bytes to the Python SDK"
    elif library == "SEAL" and spelling == "base64":
        finding = "it seems to be one in base64, with other text before it; remove that"
    elif library and spelling:
        finding = f"it seems to be one of {library}'s, written as {spelling}; send the bytes"
    elif library:
        finding = f"it seems to be one of {library}'s, which has a format of its own"
    else:
        finding = f"it starts with {head[:4].hex(' ')}, not 5e a1 10"
    return BadInputError("unknown-format", f"not a SEAL object: {finding}")


def mangled(accident: str) -> BadInputError:
    return BadInputError(
        "text-mangled",
        f"this SEAL object was changed by a text encoding ({accident}); save and send it as "
        "binary, or as plain ASCII base64",
    )


def _library(head: bytes) -> str | None:
    """Whose object starts with these bytes."""
    if head.startswith(_MAGIC):
        return "SEAL"
    # A protobuf message, whose first or second field is one of SEAL's objects.
    if head.startswith((b"\x0a", b"\x12")) and _MAGIC in head[:48]:
        return "TenSEAL"
    if head[8:].startswith(b'{"__metadata__"'):
        return "Ciphermill"
    # Both of its formats name its C++ classes.
    return "OpenFHE" if b"lbcrypto::" in head[:1024] else None


def _sample(data: Buffer, start: int, end: int) -> bytes:
    """The first bytes, less the zeros of UTF-16."""
    return bytes(data[:end]).replace(b"\0", b"")[start:]


def _from_base64(sample: bytes) -> bytes:
    # In a JSON string, a slash or a line break may be escaped.
    unescaped = sample.replace(b"\\n", b"").replace(b"\\r", b"")
    found = _BASE64.match(unescaped.translate(_FROM_URL_SAFE, _WHITESPACE + b"\"'\\"))
    letters = found[0] if found else b""
    return base64.b64decode(letters + b"A" * (-len(letters) % 4))


def _from_hex(sample: bytes) -> bytes:
    found = _HEX.match(sample.translate(None, _WHITESPACE))
    digits = found[0] if found else b""
    return binascii.unhexlify(digits[: len(digits) & ~1])


def _from_byte_array(sample: bytes) -> bytes:
    return bytes(int(number) % 256 for number in _BYTE.findall(sample))


def _bad_base64(fault: str) -> BadInputError:
    return BadInputError(
        "bad-base64", f"the base64 is cut off, joined to another or damaged: {fault}"
    )
