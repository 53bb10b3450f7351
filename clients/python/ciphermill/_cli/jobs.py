"""`ciphermill jobs` and `ciphermill backends`."""

from pathlib import Path
from typing import Annotated

import typer

from ciphermill._cli.operation import save_outputs
from ciphermill._cli.options import ApiKey, AsJson, Limit, Out, Url, flag
from ciphermill._cli.output import describe, show, show_table
from ciphermill._cli.text import read_json_objects
from ciphermill._client import Client
from ciphermill._jobs import warn_of

app = typer.Typer(help="Submit, follow and cancel jobs.", no_args_is_help=True)

_Timeout = Annotated[float | None, flag("timeout", "Stop waiting after this many seconds.")]


@app.command()
def submit(
    file: Annotated[Path, typer.Argument(help="Jobs as JSON or JSON Lines; - reads the input.")],
    detach: Annotated[bool, flag("detach", "Return as soon as they are accepted.")] = False,
    timeout: _Timeout = None,
    idempotency_key: Annotated[
        str | None, flag("idempotency-key", "Makes a repeat of this command harmless.")
    ] = None,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Submit jobs as one batch, all or none, and wait. Exits with 1 unless all succeed."""
    requests = read_json_objects(file)
    with Client(url, api_key=api_key) as client:
        if detach:
            jobs = client.submit_batch(requests, idempotency_key=idempotency_key)
        else:
            jobs = client.run_batch(requests, timeout=timeout, idempotency_key=idempotency_key)
    show(as_json, jobs, *(line for job in jobs for line in (describe(job), *job.outputs)))
    if any(job.status in ("failed", "cancelled") for job in jobs):
        raise typer.Exit(1)


@app.command()
def get(job_id: str, url: Url = None, api_key: ApiKey = None, as_json: AsJson = False) -> None:
    """Show a job as it is now."""
    with Client(url, api_key=api_key) as client:
        job = client.job(job_id)
    warn_of(job.warnings)
    show(as_json, job, describe(job), *job.outputs)


@app.command()
def wait(
    job_id: str,
    out: Out = None,
    timeout: _Timeout = None,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Wait for a job, and save its results if --out is given."""
    with Client(url, api_key=api_key) as client:
        job = client.wait(job_id, timeout=timeout)
        paths = client._run(save_outputs(client, job, out)) if out else []
    results = list(map(str, paths)) or job.outputs
    show(as_json, {**job.model_dump(), "files": paths}, describe(job), *results)


@app.command()
def cancel(job_id: str, url: Url = None, api_key: ApiKey = None, as_json: AsJson = False) -> None:
    """Stop a job."""
    with Client(url, api_key=api_key) as client:
        job = client.cancel(job_id)
    show(as_json, job, describe(job))


@app.command("list")
def list_jobs(
    status: Annotated[str | None, flag("status", "Only jobs in this state.")] = None,
    op: Annotated[str | None, flag("op", "Only jobs of this operation.")] = None,
    limit: Limit = 100,
    url: Url = None,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    with Client(url, api_key=api_key) as client:
        jobs = client.jobs(status=status, op=op, limit=limit)
    rows = (
        (j.id, j.op, j.status, j.metrics and j.metrics.backend, f"{j.created_at:%F %T}")
        for j in jobs
    )
    show_table(as_json, jobs, ("id", "op", "status", "backend", "created (UTC)"), rows)


def backends(url: Url = None, api_key: ApiKey = None, as_json: AsJson = False) -> None:
    """Say what can run on the service, and why the rest cannot."""
    with Client(url, api_key=api_key) as client:
        found = client.backends()
    rows = ((b.name, "yes" if b.available else "no", b.reason or b.description) for b in found)
    show_table(as_json, found, ("backend", "available", ""), rows)
