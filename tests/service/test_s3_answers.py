"""The S3 store against a server on loopback that answers in set ways."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ciphermill_service.store import open_store, s3
from ciphermill_service.store.interface import StoreConfig, StoreError

SILENCE = None


@pytest.fixture
def store_answering(monkeypatch, tmp_path):
    """Writes get the answers in turn, and then the last for ever. Reads get `reads`."""

    @contextmanager
    def opened(*writes, reads=200):
        answers, done = list(writes), threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_PUT(self):
                self.rfile.read(int(self.headers["content-length"]))
                answer = answers.pop(0) if answers[1:] else answers[0]
                done.wait() if answer is SILENCE else self.answer(*answer)

            def do_HEAD(self):
                self.answer(reads)

            def answer(self, status, code=None):
                body = f"<Error><Code>{code}</Code></Error>".encode() if code else b""
                self.send_response(status)
                self.send_header("Content-Length", len(body))
                self.send_header("ETag", '"1"')
                self.end_headers()
                self.wfile.write(body)

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
            monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
                monkeypatch.setenv(name, "test")
            config = StoreConfig(url="s3://b", installation="t", scratch=tmp_path, min_free_bytes=0)
            try:
                yield open_store(config)
            finally:
                done.set()
                server.shutdown()

    return opened


@pytest.mark.parametrize(
    ("write", "reads", "status"),
    [
        ((403, "QuotaExceeded"), 200, 507),
        ((400, "XMinioAdminBucketQuotaExceeded"), 200, 507),
        ((507, "XMinioStorageFull"), 200, 507),
        ((500, "InternalError"), 200, 507),
        ((500, "InternalError"), 500, 503),
        ((503, "SlowDown"), 200, 503),
        ((403, "AccessDenied"), 200, 503),
    ],
)
def test_a_full_bucket_is_told_from_one_that_is_down(store_answering, write, reads, status):
    with store_answering(write, reads=reads) as store, pytest.raises(StoreError) as caught:
        store.put("blob", b"data")
    assert caught.value.problem.status == status


def test_a_long_write_has_its_own_timeout_and_is_tried_again_after_it(store_answering, monkeypatch):
    monkeypatch.setattr(s3, "_SHORT_TIMEOUT_S", 0.001)
    monkeypatch.setattr(s3, "_LONG_TIMEOUT_S", 3)
    with store_answering(SILENCE, (200,)) as store:
        staged = store.stage()
        staged.write_bytes(bytes(2 << 20))
        store.publish(staged, "blob")
    assert not staged.exists()
