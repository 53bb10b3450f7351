"""Writes a past into a service's ledger, with figures that the tests know."""

import json
import sqlite3
import time
from contextlib import closing

from ciphermill_bench.figures import Figure, Verdict
from ciphermill_bench.report import CaseResult, Host, Report
from ciphermill_service.ledger.bins import time_bin
from ciphermill_service.runtime import LEDGER_FILE

MARKUP = '<img src=x onerror="alert(1)"><a href="/">&amp;</a>'
JOBS = 100_000


def _execute(service, statement, values):
    with closing(sqlite3.connect(service.data_dir / LEDGER_FILE, timeout=120)) as db, db:
        db.execute(statement, values)


def add_jobs(service, tenant):
    """job_1 to job_100000, which ended ten to twenty minutes ago.

    Of each hundred, the last failed, the one before fell back and took 8 s, the six before it
    took 0.4 s, and the rest 20 ms.
    """
    times = {"queue_s": 0.005, "load_s": 0.002, "compute_s": 0.01, "store_s": 0.001}
    metrics = {"backend": "native", "fallbacks": [], "threads": 1, "ran_with": 1, **times}
    fallback = {"backend": "gmpy2", "fallbacks": [{"backend": "native", "reason": MARKUP}]}
    error = {"type": "urn:x", "code": "bad-input", "title": "", "status": 422, "detail": MARKUP}
    kinds = [
        (0, 0, "failed", "auto", None, None, None, error),
        (99, 99, "succeeded", "gmpy2", time_bin(8), 1, metrics | fallback | {"total_s": 8}, None),
        (93, 98, "succeeded", "native", time_bin(0.4), None, metrics | {"total_s": 0.4}, None),
        (1, 92, "succeeded", "native", time_bin(0.02), None, metrics | {"total_s": 0.02}, None),
    ]
    _execute(
        service,
        f"""
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {JOBS}),
        kinds(first, last, status, backend, time_bin, fell_back, metrics, error)
            AS (VALUES {", ".join(["(?, ?, ?, ?, ?, ?, ?, ?)"] * len(kinds))}),
        timed(n, at) AS (SELECT n, ? + n * 600.0 / {JOBS} FROM numbers)
        INSERT INTO jobs (id, tenant_id, op, status, asked_backend, backend, progress, attempts,
            created_at, ended_at, units, warnings, metrics, error, output_count, time_bin,
            fell_back, outputs)
        SELECT 'job_' || n, ?, iif(n % 2, 'fv.multiply', 'poly.multiply'), status, 'auto', backend,
            1, 1, at, at, '[]', '[]', metrics, error, 0, time_bin, fell_back, '[]'
        FROM timed CROSS JOIN kinds ON n % 100 BETWEEN first AND last
        """,
        [
            *(json.dumps(v) if isinstance(v, dict) else v for kind in kinds for v in kind),
            *(time.time() - 1200, tenant),
        ],
    )


def _figure(contender, median, **more):
    spread = {"low": 0.95 * median, "high": 1.05 * median, "samples": 9}
    return Figure(contender=contender, median=median, checked=True, **spread, **more)


def add_run(service, run_id, native_s, gmpy2_s, load=0):
    figures = [
        _figure("native", native_s),
        _figure("gmpy2", gmpy2_s, basis="scaled"),
        _figure("SEAL", 0.01),
        _figure("fpga-sim", 3, basis="simulated"),
        _figure("fpga-sim", 0.004, basis="projected", quantity="time at 150 MHz"),
        _figure("fpga-sim", 600_000, basis="simulated", quantity="cycles", unit="cycles"),
    ]
    ratio = 0.01 / native_s
    target = Verdict(
        text="against SEAL", bound="at least", goal=4, unit="×", value=ratio, met=ratio >= 4
    )
    odd = [_figure("<b>x</b>&lt;", 0.99996, note=MARKUP)]
    report = Report(
        started_at=time.time(),
        seconds=1,
        host=Host(processor=MARKUP, cores=2, memory_bytes=8e9, system="Linux", load=load),
        versions={"ciphermill": "0.1.0"},
        missing={"FLINT": "run `pip install python-flint`"},
        cases=[
            CaseResult(
                suite="fv", operation="fv.multiply", size="heat", figures=figures, targets=[target]
            ),
            CaseResult(suite="poly", operation="poly.multiply", size="<i>y</i>", figures=odd),
            CaseResult(suite="poly", operation="poly.multiply", size="broken", error=MARKUP),
        ],
    )
    store_run(service, run_id, report)


def store_run(service, run_id, report):
    cases, at = len(report.cases), report.started_at.timestamp()
    _execute(
        service,
        """INSERT INTO benchmark_runs
            (id, status, options, cases_done, cases_total, created_at, seen_at, ended_at, report)
        VALUES (?, 'succeeded', '{}', ?, ?, ?, ?, ?, ?)""",
        [run_id, cases, cases, at, at, at, report.model_dump_json()],
    )


def end_now(service, job_id):
    _execute(service, "UPDATE jobs SET ended_at = ? WHERE id = ?", [time.time(), job_id])


def change_metrics(service, job_id, **metrics):
    statement = "UPDATE jobs SET metrics = json_patch(metrics, ?) WHERE id = ?"
    _execute(service, statement, [json.dumps(metrics), job_id])
