"""Real Redis, PostgreSQL and S3 servers on loopback, each in a folder of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store


def wait_for(condition, what="a condition", timeout=120):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.03)
    return value


def free_port():
    """A port below the range that outgoing connections use, so that it is free after a restart."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2), "big") % 20_000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def _program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"{name} is not installed; `make test` installs it"
    return found


class Server:
    """A process that can be stopped and started again on the same port and folder."""

    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="ciphermill-test-"))
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                cwd=self.folder,
                stdout=file,
                stderr=file,
                user=self.user,
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            return self.answers()

        wait_for(ready, type(self).__name__)
        return self

    def stop(self):
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class Redis(Server):
    """It keeps nothing, so `restart` empties it."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def command(self):
        return [_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith(b"+PONG")


class Postgres(Server):
    """`stop` is an immediate shutdown, which the next start recovers from as from a crash."""

    stop_signal = signal.SIGQUIT
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    def __init__(self):
        super().__init__()
        folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(_program("initdb", *folders)).parent
        if self.user:
            shutil.chown(self.folder, self.user)
        initdb = [self.programs / "initdb", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        where = ["-h", "127.0.0.1", "-p", self.port, "-k", ""]
        return [self.programs / "postgres", "-D", "data", *where]

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"


class S3(Server):
    """SeaweedFS. Clients are given `environment`, so that they look for no credentials."""

    url = "s3://ciphermill"

    def __init__(self):
        super().__init__()
        self._ports = {
            f"-{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        } | {"-s3.port": self.port}
        self.environment = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }

    def command(self):
        credentials = {"accessKey": "test", "secretKey": "test"}
        identity = {"name": "test", "credentials": [credentials], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        return [
            _program("weed", Path(__file__).parents[2] / ".tools/s3/bin"),
            *("-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=1000", "-volume.max=64"),
            *("-master.peers=none", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *(f"{flag}={port}" for flag, port in self._ports.items()),
        ]

    def answers(self):
        """Its bucket is made by the first write to it."""
        bucket = S3Store.from_url(
            self.url,
            endpoint=self.environment["AWS_ENDPOINT"],
            region="us-east-1",
            access_key_id="test",
            secret_access_key="test",
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        with suppress(BaseError, OSError):
            return bucket.put("ready", b"yes")
