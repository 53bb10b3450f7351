"""Inspects an upload. Run as a program, it does so for a range of a file, and prints the finding.

Reading text holds the interpreter, and a long circuit takes hundreds of megabytes. So a long text
is inspected by that program, outside the API.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.seal.text import base64_head
from ciphermill_core.summary import Summary
from ciphermill_core.uploads import summarize
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.store.directory import map_range
from ciphermill_service.tenants import metering

# Each of these takes the API about 50 ms.
_LONG_PARSED_BYTES = 256 << 10
_LONG_BASE64_BYTES = 16 << 20


def inspect(data: Buffer, path: Path, start: int, kind: str | None) -> Summary:
    """The summary of `data`, which lies at `start` in the file. It blocks."""
    if not is_long_text(data, kind):
        return _summarize(data, kind)
    arguments = json.dumps([str(path), start, len(data), kind])
    finding = json.loads(metering.run_process([sys.executable, "-m", __name__, arguments]))
    if "problem" in finding:
        raise ProblemError(*finding["problem"])
    return Summary(**finding["summary"])


def is_long_text(data: Buffer, kind: str | None) -> bool:
    if kind in ("circuit", "polynomial"):
        return len(data) > _LONG_PARSED_BYTES
    return len(data) > _LONG_BASE64_BYTES and bool(base64_head(data))


def _summarize(data: Buffer, kind: str | None) -> Summary:
    try:
        return summarize(data, kind)
    except BadInputError as error:
        raise refusal(error) from None


def _main(path: str, start: int, size: int, kind: str | None) -> None:
    os.nice(10)
    with Path(path).open("rb") as file:
        data = map_range(file.fileno(), start, size)
    try:
        json.dump({"summary": asdict(_summarize(data, kind))}, sys.stdout)
    except ProblemError as error:
        problem = error.problem
        json.dump({"problem": [problem.status, problem.code, problem.detail]}, sys.stdout)


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
