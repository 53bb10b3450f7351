"""What every operation's command does: run the job, here or on a service, and save the results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from ciphermill import _sources
from ciphermill._cli.output import describe, show
from ciphermill._client import Client
from ciphermill._errors import InvalidInputError
from ciphermill._executor import Executor, Operands, run_on
from ciphermill._flows import Flow
from ciphermill._local.local import Local
from ciphermill._models import Job
from ciphermill._remote import delete_quietly

Prepare: TypeAlias = Callable[[Executor, Operands], Flow[dict[str, Any]]]
"""Stores a job's keys, gathers its operands, and returns its request."""


def executor(local: bool, url: str | None, api_key: str | None) -> Client | Local:
    return Local() if local else Client(url, api_key=api_key)


def run_operation(
    where: Client | Local,
    prepare: Prepare,
    backend: str,
    profile: str | None,
    out: Path | None,
    as_json: bool,
    convert: Callable[[bytes], bytes] = bytes,
) -> None:
    """`convert` makes a file's contents from an output."""
    if out is None and isinstance(where, Local):
        raise InvalidInputError("invalid-request", "--local stores nothing, so it needs --out")
    if out is not None and not out.parent.is_dir():
        raise InvalidInputError("unusable-path", f"there is no folder {out.parent}")

    def flow() -> Flow[tuple[Job, list[Path]]]:
        operands = Operands()
        request = yield from prepare(where, operands)
        request = request | run_on(backend, profile)
        job, outputs = yield from where._compute_stored(request, operands)
        if out is None:
            return job, []
        # The results stay on a service until they are safely in their files.
        paths = yield from save_outputs(where, job, out, convert)
        yield from delete_quietly(where, outputs)
        return job, paths

    with where:
        job, paths = where._run(flow())
    results = list(map(str, paths)) or job.outputs
    show(as_json, {**job.model_dump(), "files": paths}, describe(job), *results)


def save_outputs(
    where: Executor, job: Job, out: Path, convert: Callable[[bytes], bytes] = bytes
) -> Flow[list[Path]]:
    paths = _paths(job, out)
    for path, data in zip(paths, (yield from where._fetch(job.outputs)), strict=True):
        with _sources.replacing(path) as file:
            file.write(convert(data))
    return paths


def _paths(job: Job, out: Path) -> list[Path]:
    """One output goes to `out` unless that is a folder. Others are numbered so that they sort."""
    if len(job.outputs) == 1 and not out.is_dir():
        return [out]
    if out.is_file():
        raise InvalidInputError(
            "unusable-path", f"{job.id} has several outputs, but {out} is a file"
        )
    out.mkdir(exist_ok=True)
    digits = len(str(len(job.outputs) - 1))
    return [out / f"{index:0{digits}}.bin" for index in range(len(job.outputs))]
