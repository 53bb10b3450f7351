"""schemathesis against the running service: no 5xx, and every reply fits the schema."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz import samples
from tests.support.servers import Postgres, wait_for
from tests.support.service import Service

KEY = "a-key-for-schemathesis"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance,unsupported_method,ignored_auth"


# Of all the routes, the one that takes jobs has by far the most shapes of request.
CONFIG = """
generation.max-examples = {}
[[operations]]
include-operation-id = "submit_job"
generation.max-examples = {}
"""


def with_ids(value, ids):
    if isinstance(value, dict):
        return {key: with_ids(each, ids) for key, each in value.items()}
    return (
        [with_ids(each, ids) for each in value]
        if isinstance(value, list)
        else ids.get(value, value)
    )


def check_schema(folder, examples, *flags, **settings):
    (folder / "schemathesis.toml").write_text(CONFIG.format(examples, 8 * examples))
    with Service(folder, api_key=KEY, threads=1, backends="native,gmpy2", **settings) as service:
        ids = {
            name: service.upload(data, **{"kind": kind} if kind else {})
            for name, (data, kind) in samples.job_objects().items()
        }
        jobs = [with_ids(job, ids) for job in samples.JOBS]
        ids["job"] = service.run(jobs[0])["id"]
        ids["batch"] = service.http.post("/v1/batches", json={"jobs": jobs[:1]}).json()["id"]

        hooks = Path(__file__).with_name("openapi_hooks.py")
        run = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
                *(f"--header=Authorization: Bearer {KEY}", f"--checks={CHECKS}", *flags),
                *("--max-redirects=0", "--request-timeout=120", "--suppress-health-check=all"),
                *("--generation-database=none", "--warnings=off", "--no-color"),
            ],
            cwd=folder,
            env=os.environ
            | {"SCHEMATHESIS_HOOKS": str(hooks), "FUZZ_OBJECTS_AND_JOBS": json.dumps([ids, jobs])},
            capture_output=True,
            text=True,
        )
        print(run.stdout)
        assert run.returncode == 0, run.stderr

        wait_for(lambda: not service.http.get("/v1/usage").json()["open_jobs"], "the jobs to end")
        failed = service.http.get("/v1/jobs", params={"status": "failed", "limit": 500}).json()
        assert [job["error"] for job in failed["items"] if job["error"]["status"] >= 500] == []
        assert len(service.api.logged("job accepted")) > 2, "no generated job got through"
        assert '"level": "error"' not in service.api.log


def test_a_seeded_run(tmp_path):
    """On PostgreSQL, which refuses more values than SQLite does."""
    flags = ["--seed=1", "--phases=fuzzing"]
    with Postgres() as postgres:
        check_schema(tmp_path, 10, *flags, ledger_url=postgres.new_database())


@pytest.mark.long
@pytest.mark.parametrize("ledger", ["sqlite", "postgresql"])
def test_a_long_run(tmp_path, ledger):
    """With the phases that try each boundary and chain requests, and a new seed."""
    with Postgres() as postgres:
        settings = {"ledger_url": postgres.new_database()} if ledger == "postgresql" else {}
        check_schema(tmp_path, 100, **settings)
