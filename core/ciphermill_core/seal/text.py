"""SEAL objects that have been through text: node-seal's base64, or an accident."""

import base64
import binascii
import codecs

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.limits import MAX_BASE64_BYTES

_BASE64_MAGIC = b"XqEQ"
_WHITESPACE = b" \t\r\n"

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
    letters = bytes(view).removeprefix(codecs.BOM_UTF8).translate(None, _WHITESPACE)
    try:
        return memoryview(base64.b64decode(letters, validate=True))
    except binascii.Error as error:
        raise BadInputError(
            "bad-base64", f"the base64 is cut off, joined to another or damaged: {error}"
        ) from error


def base64_head(data: Buffer) -> bytes:
    """What can be decoded of the start of any base64 of a SEAL object, however it is quoted."""
    sample = bytes(data[: 1 << 20]).replace(b"\0", b"")
    start = sample.find(_BASE64_MAGIC, 0, 64)
    if start < 0:
        return b""
    letters = sample[start:].translate(None, _WHITESPACE + b"\"'").partition(b"=")[0]
    try:
        return base64.b64decode(letters + b"A" * (-len(letters) % 4))
    except binascii.Error:
        return b""


def not_seal(view: memoryview) -> BadInputError:
    """Why bytes that lack SEAL's magic cannot be read."""
    head = bytes(view[:16])
    for prefixes, accident in _ACCIDENTS.items():
        if head.startswith(prefixes):
            return mangled(accident)
    return BadInputError(
        "unknown-format", f"not a SEAL object: it starts with {head[:4].hex(' ')}, not 5e a1 10"
    )


def mangled(accident: str) -> BadInputError:
    return BadInputError(
        "text-mangled",
        f"this SEAL object was changed by a text encoding ({accident}); save and send it as "
        "binary, or as plain ASCII base64",
    )
