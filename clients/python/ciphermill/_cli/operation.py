"""What every operation's command does: upload its files, run the job, save the results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from ciphermill import _jobs, _objects, _sources
from ciphermill._cli.output import describe, show
from ciphermill._client import Client
from ciphermill._errors import InvalidInputError
from ciphermill._flows import Flow
from ciphermill._models import Job
from ciphermill._scratch import Scratch, with_scratch

Prepare: TypeAlias = Callable[[Scratch], Flow[dict[str, Any]]]
"""Uploads a job's operands and returns its request."""


def run_operation(
    client: Client, prepare: Prepare, backend: str, out: Path | None, as_json: bool
) -> None:
    if out is not None and not out.parent.is_dir():
        raise InvalidInputError("unusable-path", f"there is no folder {out.parent}")

    def body(scratch: Scratch) -> Flow[tuple[Job, list[Path]]]:
        request = yield from prepare(scratch)
        job = yield from _jobs.run(client, request | {"backend": backend})
        if out is None:
            return job, []
        paths = yield from save_outputs(client, job, out)
        scratch.ids += job.outputs
        return job, paths

    with client:
        job, paths = client._run(with_scratch(client, body))
    results = list(map(str, paths)) or job.outputs
    show(as_json, {**job.model_dump(), "files": paths}, describe(job), *results)


def save_outputs(client: Client, job: Job, out: Path) -> Flow[list[Path]]:
    """One output goes to `out` unless that is a folder. Others are numbered so that they sort."""
    if len(job.outputs) == 1 and not out.is_dir():
        yield from _objects.download_to(client, job.outputs[0], out)
        return [out]
    if out.is_file():
        raise InvalidInputError(
            "unusable-path", f"{job.id} has several outputs, but {out} is a file"
        )
    out.mkdir(exist_ok=True)
    digits = len(str(len(job.outputs) - 1))
    paths = [out / f"{index:0{digits}}.bin" for index in range(len(job.outputs))]
    for path, data in zip(
        paths, (yield from _objects.download_many(client, job.outputs)), strict=True
    ):
        with _sources.replacing(path) as file:
            file.write(data)
    return paths
