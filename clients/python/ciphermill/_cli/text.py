"""Files and arguments that people write by hand."""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn
from warnings import warn

from gmpy2 import mpz

from ciphermill._errors import CiphermillWarning, InvalidInputError
from ciphermill_core import json_faults

_SPACE = re.compile(r"\s*")
# Bristol Fashion has no bracket, except in its comments.
_BRACKET = re.compile(r"(?:^|[\r\n])[^#\r\n{\[]*[{\[]")
_INTEGER = re.compile(r"[-+]?[0-9]{1,64}")
_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(f"[-+]?{_DECIMAL}(?:j|[-+]{_DECIMAL}j)?")
# One number, as much of the world writes it: with commas between its thousands, or a decimal comma.
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_WITH_DECIMAL_COMMA = re.compile(
    r"[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+),[0-9]+(?:[eE][-+]?[0-9]+)?"
)
_EMPTY_VALUE = re.compile(r"(?:^|[,;])\s*[,;]")
_EMPTY_CELL = re.compile(r"\t *\t|\n[ \t]*\n")
_DECIMAL_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?\s*[-+]?[0-9][0-9\s,.\\]*")
# What may stand between the thousands of one number, and its name.
_GROUPING = {",": "comma", " ": "space", "\u00a0": "space", "\u2009": "space", "\u202f": "space"}


def read_text(path: Path) -> str:
    """The file, or standard input for `-`."""
    try:
        return (sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()).decode(
            "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise InvalidInputError("malformed-file", f"{path} is not UTF-8; save it so") from error


def is_json(circuit: str) -> bool:
    """Whether a circuit is meant as JSON, well formed or not, and not as Bristol Fashion."""
    if not circuit.strip():
        raise InvalidInputError("malformed-circuit", "the circuit's file is empty")
    return _BRACKET.search(circuit) is not None


def read_json_objects(path: Path) -> list[dict[str, Any]]:
    """The objects in a file that holds one, an array of them, or one a line."""
    decoder = json.JSONDecoder(
        parse_constant=_finite, parse_float=_finite, object_pairs_hook=_without_repeats
    )
    text, position = read_text(path), 0
    found: list[Any] = []
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            found += value if isinstance(value, list) else [value]
        # JSON can spell half of a character, which no request can carry.
        json.dumps(found, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InvalidInputError("malformed-file", f"{path} is not JSON: {_cause(error)}") from error
    if not found or not all(isinstance(value, dict) for value in found):
        raise InvalidInputError("malformed-file", f"{path} must hold JSON objects")
    return found


def parse_integers(text: str) -> list[int]:
    """Integers apart by commas, semicolons or white space, in brackets or quotes or not.

    Refuses text that could as well be another list of numbers.
    """
    return list(map(int, _words(text, _INTEGER, "an integer", _check_integer_commas)))


def parse_numbers(text: str) -> list[complex]:
    """Like `parse_integers`, for decimals such as -1.5e3 and complex numbers such as 1+2j."""
    return list(map(complex, _words(text, _NUMBER, "a number", _check_number_commas)))


def read_decimal(path: Path) -> bytes:
    """The raw bytes, lowest first, of the integer that a text file holds in decimal."""
    # bc and dc continue a long number after a backslash.
    digits = re.sub(r"\\\r?\n", "", read_text(path)).strip().removeprefix("+")
    if stray := re.search(r"[^0-9]", digits):
        fault = f"character {stray.end()} is {stray[0]!r}"
    elif not digits:
        fault = "it is empty"
    else:
        value = int(mpz(digits))
        return value.to_bytes(max(1, (value.bit_length() + 7) // 8), "little")
    raise InvalidInputError(
        "malformed-file", f"{path} must hold one unsigned integer, in digits alone, but {fault}"
    )


def as_decimal(raw: bytes) -> bytes:
    """The line of text that `read_decimal` reads as these bytes."""
    return f"{mpz(int.from_bytes(raw, 'little'))}\n".encode()


def warn_unless_raw(path: Path) -> None:
    """Warn of a file that will be read as raw bytes, but is empty or looks like decimal text."""
    with path.open("rb") as file:
        head = file.read(1 << 12)
    if not head:
        _warn(f"{path} is empty, and is read as 0")
    elif _DECIMAL_TEXT.fullmatch(head):
        _warn(f"{path} is all digits, but is read as raw bytes; give --decimal if it is text")


def _words(
    text: str, value: re.Pattern[str], noun: str, check_commas: Callable[[str], None]
) -> list[str]:
    code = "not-integers" if value is _INTEGER else "not-numbers"
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    rows = text.strip().split("\n")
    text = text.strip().removeprefix("[").removesuffix("]").rstrip(",; \t\n")
    if quoted := re.search(r'"[-+]?[0-9.]+(?:[, ][0-9.]+)+"', text):
        _ambiguous(quoted[0], "one number")
    text = re.sub(rf'(?<![^\s,;])"({value.pattern})"(?![^\s,;])', r"\1", text)
    words: list[str] = re.findall(r"[^\s,;]+", text)
    for word in words:
        if not value.fullmatch(word):
            raise InvalidInputError(code, f"{word[:40]!r} is not {noun}")
    if not words:
        raise InvalidInputError(code, "there are no values")
    if empty := _EMPTY_VALUE.search(text):
        place = len(re.findall(r"[^\s,;]+", text[: empty.end()])) + 1
        raise InvalidInputError(code, f"value {place} is empty; write 0, or remove it")
    check_commas(text)
    if _EMPTY_CELL.search(text) or _has_empty_last_cell(rows):
        _warn("empty lines and cells take no slot, so the values after one move up")
    return words


def _check_integer_commas(text: str) -> None:
    for mark, name in _GROUPING.items():
        _refuse_thousands(text, mark, name)
    _check_decimal_commas(text)


def _check_number_commas(text: str) -> None:
    """Refuse a list in which every comma could as well be a part of a number."""
    if grouped := re.search(r"[0-9][, ]0[0-9]+|[0-9][\u00a0\u2009\u202f][0-9]{3}", text):
        _ambiguous(grouped[0], "a part of one number")
    cells = re.findall(r"[^\s;]+", re.sub(r",\s", " ", text))
    with_commas = [cell for cell in cells if "," in cell]
    for pattern, reading in (
        (_WITH_THOUSANDS, "a number with a comma between its thousands"),
        (_WITH_DECIMAL_COMMA, "a number with a decimal comma"),
    ):
        if with_commas and all(map(pattern.fullmatch, with_commas)):
            if len(cells) > 1:
                _ambiguous(with_commas[0], reading)
            return _warn(f"{cells[0][:40]!r} is read as several values, not as {reading}")
    return None


def _numbers_joined_by(text: str, mark: str) -> tuple[list[str], int]:
    """Were `mark` a part of numbers: those that have it, and how many there are in all."""
    numbers = re.findall(f"[-+]?[0-9]+(?:{mark}[0-9]+)*", text)
    return [number for number in numbers if mark in number], len(numbers)


def _refuse_thousands(text: str, mark: str, name: str) -> None:
    """`1,200` alone is two values, but among values that are set apart otherwise it may be one."""
    joined, count = _numbers_joined_by(text, mark)
    grouped = re.compile(f"[-+]?[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+")
    if not joined or not all(map(grouped.fullmatch, joined)):
        return
    if count > 1 or f"{mark}0" in joined[0] or not mark.isascii():
        _ambiguous(joined[0], f"a number with a {name} between its thousands")


def _check_decimal_commas(text: str) -> None:
    joined, count = _numbers_joined_by(text, ",")
    if count < 2 or not joined or text.count(",") > len(joined):
        return
    if len(joined) < count or ";" in text:
        _ambiguous(joined[0], "a number with a decimal comma")
    _warn(f"{joined[0][:40]!r} and its like are read as two integers each, not as decimals")


def _has_empty_last_cell(rows: list[str]) -> bool:
    """Whether these are a table's rows, of which some end in a separator and some do not."""
    widths = {row.count(",") + row.count(";") for row in rows}
    ends = [row.rstrip().endswith((",", ";")) for row in rows]
    return len(widths) == 1 and any(ends[:-1]) and not all(ends)


def _ambiguous(word: str, reading: str) -> NoReturn:
    raise InvalidInputError(
        "ambiguous-values",
        f"{word[:40]!r} may be several values, or {reading}; write each value in digits alone, "
        "and put the same separator between all of them",
    )


def _warn(message: str) -> None:
    warn(message, CiphermillWarning, stacklevel=2)


def _finite(word: str) -> float:
    if not math.isfinite(value := float(word)):
        raise ValueError(f"{word[:40]} is not a number that JSON can hold")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{name[:40]!r} stands twice in one object")
    return found


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{json_faults.cause(error)} (line {error.lineno}, column {error.colno})"
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object[error.start]!a} is only half of a character"
    return str(error)
