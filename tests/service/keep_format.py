"""Keeps a data directory of today's format, which every later release must go on opening.

Run `python -m tests.service.keep_format` once after adding a migration, and commit the result.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.service.work import Cnt, Fv, cancel, cnt_keys
from tests.support.seal import session
from tests.support.service import Service

KEPT = Path(__file__).parent / "formats"
RING = (1024, (60, 60), 12289)
BITS = "0110"


def fill(service):
    """Leaves an ended job of each status and two queued ones, and returns what to expect."""
    key = service.command("keys", "create", "--tenant", "kept").stdout.strip()
    service.api.stop(), service.api.start()
    http = service.client(key)
    fv = Fv(http, session(*RING))
    succeeded = http.post("/v1/jobs", json=fv.request(), headers={"Idempotency-Key": "kept"}).json()
    http.wait(succeeded)
    service.api.stop()
    service.api.environment["CIPHERMILL_WORKER"] = "false"
    service.api.start()
    facts = {
        "api_key": key,
        "request": fv.request(),
        "succeeded": succeeded["id"],
        "cancelled": cancel(http, http.submit(fv.request()))["id"],
        "queued_product": http.submit(fv.request())["id"],
        "queued_bits": http.submit(Cnt(http).request(BITS))["id"],
        "p": hex(cnt_keys()[2]),
    }
    service.api.stop()
    return facts


def main():
    with tempfile.TemporaryDirectory() as scratch, Service(scratch) as service:
        facts = fill(service)
        with closing(sqlite3.connect(service.data_dir / "ledger.sqlite3")) as ledger:
            (revision,) = ledger.execute("SELECT version_num FROM alembic_version").fetchone()
            ledger.executescript(
                "UPDATE jobs SET host = 'host' WHERE host IS NOT NULL;"
                "UPDATE measurements SET host = 'host';"
                # A key is forgotten after some days, and this one must last.
                "UPDATE idempotency_keys SET created_at = 1e11;"
                "VACUUM"
            )
        folder = KEPT / revision
        shutil.copytree(service.data_dir, folder / "data", ignore=shutil.ignore_patterns("lock"))
        (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
        (folder / "seal-secret.key").write_bytes(session(*RING).secret_bytes)


if __name__ == "__main__":
    main()
