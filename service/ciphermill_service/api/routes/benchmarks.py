"""The routes under /v1/benchmarks. Any caller may read; only an operator may change."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from ciphermill_bench import runner
from ciphermill_bench.comparison import compare
from ciphermill_bench.export import Export
from ciphermill_bench.options import Options
from ciphermill_bench.published import PUBLISHED
from ciphermill_bench.report import Report
from ciphermill_service.api import bodies, openapi
from ciphermill_service.api.context import Api, Paging
from ciphermill_service.api.replies import reply
from ciphermill_service.benchmarks import repository, service
from ciphermill_service.benchmarks.schemas import (
    Benchmark,
    BenchmarkCase,
    BenchmarkCatalog,
    BenchmarkPage,
)
from ciphermill_service.ids import well_formed
from ciphermill_service.problems import ProblemError, not_found

router = APIRouter(prefix="/v1/benchmarks", tags=["benchmarks"], responses=openapi.PROBLEMS)


@router.post(
    "", status_code=202, response_model=Benchmark, openapi_extra=openapi.json_body(Options)
)
async def start_benchmark(api: Api, request: Request) -> Response:
    """Start a run on this API process's host, unless one is going. `{}` takes about a minute."""
    api.require_operator()
    options = await bodies.read_model(request, api.settings, Options)
    run_id = await service.start(api.ledger, options)
    return reply(await _find(api, run_id), 202, location=f"{router.prefix}/{run_id}")


@router.get("", response_model=BenchmarkPage)
async def list_benchmarks(api: Api, paging: Paging) -> Response:
    """List the stored runs, newest first, without their reports."""
    return reply(await api.ledger.read(repository.page, paging))


@router.get("/catalog", response_model=BenchmarkCatalog)
async def get_benchmark_catalog(api: Api) -> Response:
    """Return every case that can be run, and the papers' figures for the same work."""
    cases = [
        BenchmarkCase(**one.blank().model_dump(), default=one.case.default)
        for one in await asyncio.to_thread(runner.choose, Options(all=True))
    ]
    return reply(BenchmarkCatalog(can_start=api.operator, cases=cases, published=PUBLISHED))


@router.get("/{run_id}", response_model=Benchmark)
async def get_benchmark(api: Api, run_id: str) -> Response:
    """Return a run, with the figures that it has so far."""
    return reply(await _find(api, run_id))


@router.get("/{run_id}/export", response_model=Export, responses=openapi.text_reply("text/csv"))
async def export_benchmark(
    api: Api,
    run_id: str,
    format: Literal["json", "csv"] = "json",
    against: Annotated[str | None, Query(description="Another run, to compare it with.")] = None,
) -> Response:
    """Return, as a file, a run's report and all else that the dashboard shows of it."""
    run = await _find(api, run_id)
    export = Export(**dict(_report(run)), unfinished=run.unfinished)
    if against is not None:
        export.comparison = compare(export, _report(await _find(api, against)), against)
    headers = {"content-disposition": f'attachment; filename="{run.id}.{format}"'}
    if format == "csv":
        # Without the byte order mark, Excel does not read the file as UTF-8.
        return Response(export.to_csv().encode("utf-8-sig"), 200, headers, "text/csv")
    return Response(export.to_json(), 200, headers, "application/json")


@router.post("/{run_id}/cancel", response_model=Benchmark)
async def cancel_benchmark(api: Api, run_id: str) -> Response:
    """Stop a run and keep its figures so far. One that has ended is left as it is."""
    api.require_operator()
    if (await _find(api, run_id)).status == "running":
        await api.ledger.write(repository.end, run_id, "cancelled")
    return reply(await _find(api, run_id))


@router.delete("/{run_id}", status_code=204)
async def delete_benchmark(api: Api, run_id: str) -> None:
    """Remove a run, stopping it if it is going."""
    api.require_operator()
    if not (well_formed(run_id) and await api.ledger.write(repository.remove, run_id)):
        raise not_found("benchmark", run_id)


async def _find(api: Api, run_id: str) -> Benchmark:
    if well_formed(run_id) and (run := await api.ledger.read(repository.find, run_id)):
        return run
    raise not_found("benchmark", run_id)


def _report(run: Benchmark) -> Report:
    if run.report is None:
        raise ProblemError(409, "no-report", f"{run.id} has no report: its status is {run.status}")
    return run.report
