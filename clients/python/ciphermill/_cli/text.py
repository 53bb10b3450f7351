"""Files that people write by hand."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from ciphermill._errors import InvalidInputError

_SPACE = re.compile(r"\s*")


def read_text(path: Path) -> str:
    """The file, or standard input for `-`."""
    try:
        return (sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()).decode(
            "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise InvalidInputError("malformed-file", f"{path} is not UTF-8; save it so") from error


def read_json_objects(path: Path) -> list[dict[str, Any]]:
    """The objects in a file that holds one, an array of them, or one a line."""
    text, decoder = read_text(path), json.JSONDecoder()
    found: list[Any] = []
    position = 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            found += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise InvalidInputError("malformed-file", f"{path} is not JSON: {error}") from error
    if not found or not all(isinstance(value, dict) for value in found):
        raise InvalidInputError("malformed-file", f"{path} must hold JSON objects")
    return found


def parse_integers(text: str) -> list[int]:
    """Integers apart by commas, semicolons or white space, in brackets or not."""
    words = re.findall(r"[^\s,;]+", text.strip().removeprefix("[").removesuffix("]"))
    for word in words:
        if not re.fullmatch(r"[-+]?[0-9]{1,64}", word):
            raise InvalidInputError("not-integers", f"{word[:40]!r} is not an integer")
    return list(map(int, words))
