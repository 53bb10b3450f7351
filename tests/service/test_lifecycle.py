"""Starting, stopping and dying, on the embedded defaults."""

import json
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.service.work import Cnt, Fv, cancel, patched_python, problem, stored_files, under_way
from tests.support.servers import free_port, wait_for
from tests.support.service import Service


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_acknowledged_jobs_survive_kill_9_and_sigterm(tmp_path):
    with Service(tmp_path, drain_s=0) as service:
        fv, cnt = Fv(service), Cnt(service)
        done = service.run(fv.request())
        running = under_way(service, service.submit(fv.request(48, backend="gmpy2")))
        queued = service.submit(cnt.request("0110" * 16, backend="gmpy2"))
        children = service.api.children()
        service.api.kill()
        wait_for(lambda: all(map(gone, children)), "the children to exit")

        service.api.start()
        wait_for(lambda: service.job(running)["attempts"] == 2)
        assert service.api.stop() == 0

        service.api.start()
        fv.check(service.job(done))
        fv.check(service.wait(running))
        assert cnt.decrypt(service.wait(queued)) == "0110" * 16
        assert service.http.get("/v1/usage").json()["open_jobs"] == 0
        assert not stored_files(service, "staging")
        wait_for(lambda: not stored_files(service, "plain"))


# The native kernel, made to die on three pairs and to hang on five.
UNSOUND = """
import os, time
from ciphermill_core.backends.native.ring import NativeRingEngine as Engine

def multiply(self, sums, t, key, control, real=Engine.multiply_scaled):
    if len(sums) == 3:
        os.kill(os.getpid(), 9)
    if len(sums) == 5:
        control.advance()
        time.sleep(3600)
    return real(self, sums, t, key, control)

Engine.multiply_scaled = multiply
"""


def test_arithmetic_that_crashes_or_hangs_does_not_take_the_service_down(tmp_path):
    with Service(tmp_path, environment=patched_python(tmp_path, UNSOUND), threads=1) as service:
        fv = Fv(service)
        named = service.wait(service.submit(fv.request(3, backend="native")))
        assert (named["error"]["code"], named["attempts"]) == ("worker-crashed", 3)

        auto = service.run(fv.request(3))
        fv.check(auto)
        assert (auto["backend"], auto["attempts"]) == ("gmpy2", 3)
        assert [each["backend"] for each in auto["metrics"]["fallbacks"]] == ["native"]

        cancel(service, under_way(service, service.submit(fv.request(5))))
        after = service.run(fv.request())
        assert (after["backend"], after["attempts"]) == ("native", 1)


def test_the_first_key_closes_an_open_service(tmp_path):
    with Service(tmp_path, worker=False) as service:
        stored = service.upload(b"from before")
        key = service.command("keys", "create").stdout.strip()
        wait_for(lambda: service.http.get("/v1/jobs").status_code == 401)
        assert service.client(key).download(stored) == b"from before"


def test_a_full_store_refuses_uploads_and_says_when_to_come_back(tmp_path):
    with Service(tmp_path, worker=False, min_free_bytes=1 << 60) as service:
        response = service.http.post("/v1/objects", content=b"data")
        problem(response, 507, "store-full")
        assert response.headers["retry-after"]


def refusal(service, *arguments, **settings):
    """The one line with which a command declines to start."""
    result = service.command(*arguments, **{"port": free_port(), **settings})
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        # Not known to be loopback, as 0.0.0.0 is not.
        (["serve", "--host", "127.1"], {}, "CIPHERMILL_API_KEY"),
        (["serve", "--threads", "0"], {}, "CIPHERMILL_THREADS"),
        (["serve"], {"store_url": "ftp://store"}, "file:/// or s3://"),
        (["worker"], {}, "--queue-url"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, arguments, settings, cause):
    assert cause in refusal(Service(tmp_path), *arguments, **settings)


def test_it_does_not_start_on_what_another_uses_or_on_the_wrong_store(service, fv, tmp_path):
    assert "another `ciphermill serve`" in refusal(service, "serve")
    assert "somewhere else" in refusal(service, "serve", store_url=tmp_path.as_uri())
    port = service.url.rpartition(":")[2]
    assert f"port {port}" in refusal(Service(tmp_path), "serve", port=port)
    fv.check(service.run(fv.request()))


def test_a_ledger_from_a_later_release_is_left_alone(tmp_path):
    service = Service(tmp_path)
    assert json.loads(service.command("keys", "create", "--json").stdout)["tenant"] == "default"
    with closing(sqlite3.connect(service.data_dir / "ledger.sqlite3")) as ledger, ledger:
        ledger.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "format 9999" in refusal(service, "serve")
