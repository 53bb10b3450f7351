"""A private service for one case: real processes on loopback, with their data in a new folder."""

import json
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil

from ciphermill import Client, Job
from ciphermill_bench.context import Bench
from ciphermill_bench.environment import isolated_environment
from ciphermill_core.errors import UnavailableError

_HOST = "127.0.0.1"
_PATIENCE_S = 120
# A service is idle if it has used under a tenth of a core for this long.
_IDLE_S = 0.5


class Stack:
    """The embedded defaults; or with `workers`, an API and so many workers around Redis.

    With `other`, it runs the other release.
    """

    def __init__(self, bench: Bench, threads: int, workers: int = 0, other: bool = False) -> None:
        bench.backend("native")
        self.python = bench.other_python() if other else sys.executable
        self._cleanup, self._processes = bench.cleanup, list[subprocess.Popen[bytes]]()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory("-ciphermill")))
        self._port, self._key = _free_port(), secrets.token_hex()
        self._environment: dict[str, str] = {}
        settings = {
            "port": self._port,
            "api_key": self._key,
            "data_dir": self.folder / "data",
            "threads": threads,
            "backends": "native,gmpy2",
        }
        if workers:
            settings |= {"queue_url": self._start_redis(bench), "worker": False}
        self._environment = {f"CIPHERMILL_{k.upper()}": str(v) for k, v in settings.items()}
        ciphermill = (self.python, "-m", "ciphermill_service")
        self._start(*ciphermill, "serve")
        self.wait_until(lambda: _listening(self._port))
        for _ in range(workers):
            self._start(*ciphermill, "worker")
        url = f"http://{_HOST}:{self._port}"
        self.client_variables = {"CIPHERMILL_URL": url, "CIPHERMILL_API_KEY": self._key}
        self.client = self._cleanup.enter_context(Client(url, api_key=self._key, progress=False))
        self.wait_until(lambda: self._log().count('"worker ready"') >= max(1, workers))

    @contextmanager
    def caller(self, request: Mapping[str, Any]) -> Iterator[Callable[[], Job]]:
        """Runs the job again and again on one connection, with little work on this side of it."""
        body = json.dumps(request).encode()
        headers = {
            "Authorization": f"Bearer {self._key}",
            "Content-Type": "application/json",
            "Prefer": f"wait={_PATIENCE_S}",
        }

        def call() -> Job:
            connection.request("POST", "/v1/jobs", body, headers)
            reply = connection.getresponse()
            text = reply.read()
            if reply.status >= 400:
                raise RuntimeError(f"the service refused a job: {text.decode()}")
            job = Job.model_validate_json(text)
            return job if job.status == "succeeded" else self.client.wait(job, timeout=_PATIENCE_S)

        with closing(HTTPConnection(_HOST, self._port, 2 * _PATIENCE_S)) as connection:
            connection.connect()
            yield call

    def processes(self) -> list[psutil.Process]:
        started = [psutil.Process(process.pid) for process in self._processes]
        return started + [child for one in started for child in one.children(recursive=True)]

    def processor_seconds(self) -> float:
        times = [process.cpu_times() for process in self.processes()]
        return sum(spent.user + spent.system for spent in times)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline or any(p.poll() is not None for p in self._processes):
                log = self._log()[-500:]
                raise RuntimeError(f"the service stopped or stalled. Its log ends: {log}")
            time.sleep(0.05)

    def wait_until_idle(self) -> None:
        """After a new kind of work a worker times gmpy2 on it, which would disturb any figure."""

        def idle() -> bool:
            spent = self.processor_seconds()
            time.sleep(_IDLE_S)
            return self.processor_seconds() - spent < _IDLE_S / 10

        self.wait_until(idle)

    def _log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def _start_redis(self, bench: Bench) -> str:
        server = shutil.which("redis-server")
        if server is None:
            raise UnavailableError("install redis-server, such as with `apt install redis-server`")
        banner = subprocess.check_output([server, "--version"], text=True)
        bench.versions["Redis"] = banner.partition("v=")[2].partition(" ")[0]
        port, password = _free_port(), secrets.token_hex()
        config = self.folder / "redis.conf"
        config.write_text(f'bind {_HOST}\nport {port}\nrequirepass {password}\nsave ""\n')
        self._start(server, str(config))
        self.wait_until(lambda: _listening(port))
        return f"redis://:{password}@{_HOST}:{port}"

    def _start(self, *command: str) -> None:
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=isolated_environment() | self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        self._cleanup.callback(_stop, process)


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Its data is about to be deleted, so there is nothing to drain."""
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for member in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()
