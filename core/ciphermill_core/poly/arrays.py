"""Polynomials as JSON arrays of integers or decimal strings, lowest degree first.

Arrays reach gigabytes, so they are read and written a slice at a time.
"""

import codecs
import json
import re
from collections.abc import Iterator

import numpy as np

from ciphermill_core import json_faults
from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.limits import MIB
from ciphermill_core.ring import limbs

MAX_DEGREE = 1 << 20
MAX_MODULUS_BITS = 4096
MAX_DIGITS = 2500

_SLICE_BYTES = MIB // 4
_SLICE_COEFFICIENTS = 4096
_OPENING = re.compile(b"(?:" + codecs.BOM_UTF8 + rb")?[ \t\r\n]*\[")
_COMMA = re.compile(b",")
_DECIMAL = re.compile(rf"\s*[-+]?[0-9]{{1,{MAX_DIGITS}}}\s*", re.ASCII)


def parse_modulus(q: str | int) -> int:
    if isinstance(q, str) and not _DECIMAL.fullmatch(q):
        raise BadInputError("invalid-modulus", f"q is {q[:20]!r}, not a decimal integer")
    if not 2 <= int(q) <= 1 << MAX_MODULUS_BITS:
        raise BadInputError("invalid-modulus", f"q must be from 2 to 2^{MAX_MODULUS_BITS}")
    return int(q)


def check(data: Buffer) -> None:
    for _ in _slices(data):
        pass


def load(data: Buffer, q: int) -> Words:
    """The coefficients modulo q, up to the leading one."""
    return limbs.trimmed(np.concatenate([limbs.from_integers(s, q) for s in _slices(data)]))


def save(polynomial: Words) -> list[Buffer]:
    """The pieces of an array of decimal strings."""
    pieces: list[Buffer] = [b"["]
    for start in range(0, len(polynomial), _SLICE_COEFFICIENTS):
        values = limbs.to_integers(polynomial[start : start + _SLICE_COEFFICIENTS])
        pieces.append((("," if start else "") + ",".join(f'"{v}"' for v in values)).encode())
    return [*pieces, b"]"]


def _slices(data: Buffer) -> Iterator[list[int]]:
    opening = _OPENING.match(data)
    if opening is None:
        raise _malformed(f"expected a JSON array in UTF-8, but it starts with {bytes(data[:12])!r}")
    start, count = opening.end(), 0
    while True:
        comma = _COMMA.search(data, start + _SLICE_BYTES, start + 2 * _SLICE_BYTES)
        end = comma.start() if comma else len(data)
        if end - start > 2 * _SLICE_BYTES:
            raise _malformed(f"no comma follows coefficient {count} for {_SLICE_BYTES} bytes")
        items = _decode(b"[" + bytes(data[start:end]) + (b"]" if comma else b""), start)
        if not items and (comma or count):
            raise _malformed(f"a comma near byte {start} has no coefficient beside it")
        yield [_integer(item, count + i) for i, item in enumerate(items)]
        count += len(items)
        if count > MAX_DEGREE + 1:
            raise TooLargeError("polynomial-too-large", f"the degree is limited to {MAX_DEGREE}")
        if comma is None:
            return
        start = comma.end()


def _decode(text: bytes, start: int) -> list[object]:
    try:
        items: list[object] = json.loads(text.decode(), parse_int=str)
    except json.JSONDecodeError as error:
        place = start + error.pos - 1
        raise _malformed(f"not valid JSON at byte {place}: {json_faults.cause(error)}") from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise _malformed("expected one flat JSON array, in UTF-8") from error
    return items


def _integer(item: object, index: int) -> int:
    if not isinstance(item, str) or not _DECIMAL.fullmatch(item):
        shown = "an array or object" if isinstance(item, list | dict) else json.dumps(item)[:24]
        raise _malformed(
            f"coefficient {index} is {shown}, not an integer in at most {MAX_DIGITS} decimal digits"
        )
    return int(item)


def _malformed(detail: str) -> BadInputError:
    return BadInputError("malformed-polynomial", detail)
