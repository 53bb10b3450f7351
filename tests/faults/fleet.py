"""The service on real Redis, PostgreSQL and S3, and the ways to break it."""

import subprocess
from contextlib import ExitStack, contextmanager

import psycopg
from obstore.store import S3Store

from tests.faults.flight import hooks_environment
from tests.support.servers import S3, Postgres, Redis
from tests.support.service import Service


class Fleet(ExitStack):
    def __init__(self, folder, *, apis, workers, lease_s, backends="native", **settings):
        super().__init__()
        with ExitStack() as started:
            self.redis, self.postgres, self.s3 = (
                started.enter_context(server()) for server in (Redis, Postgres, S3)
            )
            self.ledger_url = self.postgres.new_database()
            service = Service(
                folder,
                environment=self.s3.environment | hooks_environment(folder),
                queue_url=self.redis.url,
                ledger_url=self.ledger_url,
                store_url=self.s3.url,
                backends=backends,
                threads=1,
                lease_s=lease_s,
                **settings,
            )
            self.service = started.enter_context(service)
            self.apis = [service.api, *(service.add_api() for _ in range(apis - 1))]
            self.workers = [service.add_worker() for _ in range(workers)]
            self.push(started.pop_all())

    @property
    def processes(self):
        return [*self.apis, *self.workers]

    def revive(self):
        """Start what has died, as a supervisor would."""
        for process in self.processes:
            if process.popen.poll() is not None:
                process.start()

    def worker_of(self, job):
        """The worker that is running the job."""
        [(worker_id,)] = self._query("SELECT worker_id FROM tasks WHERE job_id = %s", job["id"])
        return next(worker for worker in self.workers if worker_id in worker.log)

    def corrupt(self, object_id, change):
        """Replace the blob that holds the object with `change(blob)`, or delete it for None."""
        [(prefix, blob)] = self._query(
            "SELECT installation.id, blob FROM installation, objects WHERE objects.id = %s",
            object_id,
        )
        variables = {name.lower(): value for name, value in self.s3.environment.items()}
        allow_http = {"allow_http": variables.pop("aws_allow_http")}
        bucket = S3Store.from_url(self.s3.url, config=variables, client_options=allow_http)
        path = f"{prefix}/{blob}"
        if (changed := change(bytes(bucket.get(path).bytes()))) is None:
            bucket.delete(path)
        else:
            bucket.put(path, changed)

    @contextmanager
    def store_full(self):
        """The bucket is past its quota, so it serves reads and refuses writes."""
        self._set_quota("-op=set -sizeMB=1")
        try:
            yield
        finally:
            self._set_quota("-op=set -sizeMB=1000000")

    def _set_quota(self, change):
        weed, ports = self.s3.command()[0], self.s3._ports
        master = f"127.0.0.1:{ports['-master.port']}.{ports['-master.port.grpc']}"
        script = f"s3.bucket.quota -name=ciphermill {change}\ns3.bucket.quota.enforce -apply\n"
        subprocess.run(
            [weed, "shell", f"-master={master}"],
            input=script.encode(),
            cwd=self.s3.folder,
            check=True,
            capture_output=True,
            timeout=120,
        )

    def _query(self, statement, *values):
        with psycopg.connect(self.ledger_url) as connection:
            return connection.execute(statement, values).fetchall()


@contextmanager
def down(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def flip_a_bit(data):
    """In the lowest byte of a ciphertext's last residue, which only a checksum can notice."""
    return data[:-8] + bytes([data[-8] ^ 1]) + data[-7:]
