"""The real service, as processes on free loopback ports.

with Service(tmp_path) as service:  # embedded; keywords are settings, as in threads=1
    job = service.run({"op": "fv.multiply", ...})

with Redis() as redis, Service(tmp_path, queue_url=redis.url) as service:
    worker = service.add_worker()
"""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx
import psutil

from tests.support import launcher
from tests.support.servers import free_port, wait_for


class Process:
    """One `ciphermill` process, whose log is kept across restarts."""

    def __init__(self, command, environment, log_path):
        self.command, self.environment, self.log_path = command, environment, log_path
        self.popen = None

    def start(self):
        """Start it, and wait until it is ready."""
        ready = "listening" if self.command == "serve" else "worker ready"
        self.log_path.touch()
        earlier = len(self.logged(ready))
        self.popen = launcher.start([self.command], self.environment, self.log_path, self.log_path)

        def started():
            assert self.popen.poll() is None, self.log
            return self.logged(ready)[earlier:]

        self.url = wait_for(started, f"`ciphermill {self.command}`")[0].get("url")
        return self

    def kill(self):
        """kill -9."""
        if self.popen is not None:
            self.popen.kill()
            self.popen.wait()

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.popen.send_signal(signal.SIGTERM)
        return self.popen.wait(120)

    def children(self):
        """The processes that do its arithmetic, the main one first unless it has restarted."""
        return sorted(psutil.Process(self.popen.pid).children(), key=psutil.Process.create_time)

    @property
    def log(self):
        return self.log_path.read_text()

    def logged(self, message):
        """The log's records that have this message."""
        lines = (line for line in self.log.split("\n")[:-1] if f'"message": "{message}"' in line)
        return list(map(json.loads, lines))


class Service:
    """An API process, an HTTP client for it, and any other processes that are added.

    Settings become CIPHERMILL_* variables; `environment` adds others, such as `S3.environment`.
    """

    def __init__(self, folder, environment=(), **settings):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._settings = {"data_dir": self.data_dir, **settings}
        self._environment = dict(environment)
        self._processes = []

    def __enter__(self):
        try:
            self.api = self.add_api()
        except BaseException:
            self.__exit__()
            raise
        self.url = self.api.url
        self.http = self.client(self._settings.get("api_key"))
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()

    def environment(self, **settings):
        """The variables of a process of this service."""
        foreign = ("CIPHERMILL_URL", "CIPHERMILL_API_KEY", "AWS_")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        own = {f"CIPHERMILL_{k.upper()}": str(v) for k, v in (self._settings | settings).items()}
        return inherited | self._environment | own

    def add_api(self, **settings):
        return self._add("serve", settings)

    def add_worker(self, **settings):
        return self._add("worker", settings)

    def command(self, *arguments, **settings):
        """Run `ciphermill ARGUMENTS` to its end, with this service's settings."""
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            process = launcher.start(arguments, self.environment(**settings), *outputs)
            try:
                status = process.wait(300)
            finally:
                process.kill()
            return subprocess.CompletedProcess(arguments, status, *map(Path.read_text, outputs))

    def client(self, api_key=None):
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        return Http(base_url=self.url, headers=headers, timeout=300, trust_env=False)

    def __getattr__(self, name):
        """`upload`, `download`, `submit`, `job`, `wait` and `run` are those of `http`."""
        return getattr(object.__getattribute__(self, "http"), name)

    def _add(self, command, settings):
        log = self.folder / f"{command}-{len(self._processes)}.log"
        environment = self.environment(**{"port": free_port(), **settings})
        self._processes.append(Process(command, environment, log))
        return self._processes[-1].start()


class Http(httpx.Client):
    """A client with shorthands that assert success and return plain JSON."""

    def upload(self, data, **params):
        return _expect(self.post("/v1/objects", content=bytes(data), params=params)).json()["id"]

    def download(self, object_id):
        return _expect(self.get(f"/v1/objects/{object_id}")).content

    def submit(self, request):
        return _expect(self.post("/v1/jobs", json=request)).json()

    def job(self, job):
        return _expect(self.get(f"/v1/jobs/{job['id']}")).json()

    def wait(self, job):
        """The job once it has ended, well or not."""
        job = _expect(self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=280"})).json()
        assert job["ended_at"], job
        return job

    def run(self, request):
        """The job once it has succeeded."""
        job = self.wait(self.submit(request))
        assert job["status"] == "succeeded", job["error"]
        return job


def _expect(response):
    assert response.is_success, response.text
    return response
