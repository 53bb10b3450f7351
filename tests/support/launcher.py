"""Starts the `ciphermill` command as a process of its own.

Importing the service takes two seconds, and the tests start it about a hundred times. So they fork
it from a server that has imported it already. The manual's commands, the benchmarks and the
installed packages are still started as a user starts them.
"""

import multiprocessing
import os
import runpy
import site
import subprocess
import sys

#: tests/conftest.py sets this. Whatever measures time or memory starts a fresh interpreter.
forking = False

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        "alembic.command",
        "ciphermill_service.api.listener",
        "ciphermill_service.cli",
        "ciphermill_service.queue.redis",
        "ciphermill_service.server",
        "psycopg",
        "uvloop",
    ]
)


def start(arguments, environment, stdout_path, stderr_path):
    """A `Popen`, or its like, whose output is appended to those files."""
    arguments = list(map(str, arguments))
    with stdout_path.open("ab") as stdout, stderr_path.open("ab") as stderr:
        if forking:
            return _Forked(arguments, environment, stdout_path, stderr_path)
        return subprocess.Popen(
            [sys.executable, "-m", "ciphermill_service", *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )


class _Forked:
    """The part of `Popen` that the tests use."""

    def __init__(self, *arguments):
        self._process = _SERVER.Process(target=_main, args=arguments)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("ciphermill", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self._process.kill()


def _main(arguments, environment, stdout_path, stderr_path):
    """Do in the fork what the interpreter would have done as it started."""
    for descriptor, path in enumerate([os.devnull, stdout_path, stderr_path]):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[:] = ["ciphermill", *arguments]
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.modules.pop("sitecustomize", None)  # the system may have one of its own
    site.execsitecustomize()
    runpy.run_module("ciphermill_service", run_name="__main__")
