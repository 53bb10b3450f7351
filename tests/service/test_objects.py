import hashlib
import os
import socket
import struct

import httpx
import psutil
import pytest

from tests.faults.neighbour import xor_chain
from tests.service.work import cancel, problem, stored_files
from tests.support.servers import wait_for


def frames(*contents):
    return b"".join(struct.pack("<Q", len(content)) + content for content in contents)


def raw(service, request, *, half_close=False):
    """Send bytes as they are, and read one reply."""
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)) as connection:
        connection.sendall(request)
        if half_close:
            connection.shutdown(socket.SHUT_WR)
        reader = connection.makefile("rb")
        status = int(reader.readline().split()[1])
        lines = iter(lambda: reader.readline().decode().strip(), "")
        headers = dict(line.split(": ", 1) for line in lines)
        body = reader.read(int(headers["content-length"]))
    return httpx.Response(status, headers=headers, content=body)


@pytest.mark.parametrize("size", [0, 1, 4097, (4 << 20) + 1])
def test_an_object_comes_back_as_it_went_in_and_then_goes(service, size):
    data, before = os.urandom(size), stored_files(service)
    response = service.http.post("/v1/objects", content=data)
    info, path = response.json(), response.headers["location"]
    assert (response.status_code, info["size"], info["expires_at"]) == (201, size, None)
    assert info["sha256"] == hashlib.sha256(data).hexdigest()
    assert service.http.get(path).content == data
    assert service.http.get(f"{path}/info").json() == info

    assert service.http.delete(path).status_code == 204
    assert not stored_files(service) - before
    problem(service.http.get(path), 404, "not-found")
    problem(service.http.delete(path), 404, "not-found")


def test_a_long_object_is_streamed_in_and_out(service):
    piece, pieces = os.urandom(1 << 20), 200
    api = psutil.Process(service.api.popen.pid)

    def own_memory():
        memory = api.memory_info()
        return memory.rss - memory.shared

    def body():
        for _ in range(pieces):
            sizes.append(own_memory())
            yield piece

    sizes, received = [own_memory()], 0
    info = service.http.post("/v1/objects", content=body(), params={"kind": "integer"}).json()
    with service.http.stream("GET", f"/v1/objects/{info['id']}") as response:
        for chunk in response.iter_bytes(len(piece)):
            assert chunk == piece
            received += 1
            sizes.append(own_memory())
    service.http.delete(f"/v1/objects/{info['id']}")
    assert received == pieces
    assert max(sizes) - sizes[0] < 60 << 20


def test_several_objects_move_in_one_request_and_are_deleted_apart(service):
    contents = [b"first", b"", os.urandom(3 << 20), b"last"]
    items = service.http.post("/v1/objects/upload", content=frames(*contents)).json()["items"]
    ids = [item["id"] for item in items]
    reply = service.http.post("/v1/objects/download", json={"ids": ids[::-1]})
    assert reply.content == frames(*contents[::-1])

    service.http.post("/v1/objects/delete", json={"ids": [*ids[:3], "obj_unknown"]})
    assert service.download(ids[3]) == b"last"
    problem(service.http.post("/v1/objects/download", json={"ids": ids}), 404, "not-found")


def test_an_upload_of_several_keeps_none_if_one_is_bad(service, fv):
    before = stored_files(service)
    for body, status, code in [
        (frames(b"fine", fv.seal.secret_bytes), 422, "secret-key"),
        (frames(b"fine", b"cut off")[:-1], 400, "length-mismatch"),
        (frames(b"fine") + struct.pack("<Q", 1 << 60), 413, "too-large"),
    ]:
        response = service.http.post("/v1/objects/upload", content=body)
        assert problem(response, status, code)["index"] == 1
    assert not stored_files(service) - before
    assert not stored_files(service, "staging")


def test_objects_are_listed_in_pages_and_found_by_content(service):
    data = os.urandom(16)
    ids = [service.upload(data) for _ in range(5)]
    query, seen = {"sha256": hashlib.sha256(data).hexdigest().upper(), "limit": 2}, []
    for last in (False, False, True):
        page = service.http.get("/v1/objects", params=query).json()
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
        assert (page["next"] is None) == last
    assert seen == ids[::-1]
    problem(service.http.get("/v1/objects", params={"cursor": "0" * 32}), 422, "invalid-request")


@pytest.mark.parametrize("half_close", [True, False], ids=["hangs up", "falls silent"])
def test_a_length_that_the_body_does_not_have(service, half_close):
    head = b"POST /v1/objects HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n"
    response = raw(service, head + b"short", half_close=half_close)
    assert "5 bytes of the 1,000" in problem(response, 400, "length-mismatch")["detail"]
    wait_for(lambda: not stored_files(service, "staging"))


def test_what_is_past_a_limit_is_refused_before_its_body_is_sent(service):
    head = "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"
    for path in ("/v1/objects", "/v1/jobs"):
        problem(raw(service, head.format(path).encode()), 413, "too-large")
    problem(raw(service, b"GET / HTTP/1.1\r\nX: " + b"x" * 65_600), 431, "too-large")
    problem(raw(service, b"\x16\x03\x01 TLS, on a plain port"), 400, "invalid-http")


@pytest.mark.parametrize(("size", "status"), [(65_536, 200), (65_537, 431), (70_000, 431)])
def test_a_head_that_arrives_whole_is_held_to_the_limit(service, size, status):
    head = b"GET /healthz HTTP/1.1\r\nX: ".ljust(size - 4, b"x") + b"\r\n\r\n"
    assert raw(service, head).status_code == status


def test_trailers_are_held_to_the_limit_on_headers(service):
    head = b"POST /v1/objects HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)) as connection:
        connection.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"0\r\nX: " + b"x" * 65_600)
        assert connection.recv(100).startswith(b"HTTP/1.1 431")


def test_a_long_text_is_inspected_as_a_short_one_is(service):
    for gates in (10, 20_000):
        circuit = xor_chain(gates)
        query = {"kind": "circuit"}
        reply = service.http.post(
            "/v1/objects/upload", content=frames(xor_chain(1), circuit), params=query
        )
        assert [item["kind"] for item in reply.json()["items"]] == ["circuit"] * 2
        reply = service.http.post("/v1/objects", content=circuit[:-2], params=query)
        assert problem(reply, 422, "malformed-circuit")["detail"].startswith(f"line {gates + 4}:")


def test_a_form_or_an_encoded_body_is_not_taken_for_the_object(service):
    form = service.http.post("/v1/objects", files={"file": b"data"})
    assert "--data-binary" in problem(form, 415, "unsupported-media-type")["detail"]
    zipped = service.http.post("/v1/objects", content=b"x", headers={"Content-Encoding": "gzip"})
    problem(zipped, 415, "unsupported-media-type")


def test_an_object_neither_expires_nor_can_be_deleted_while_a_job_needs_it(service, fv):
    blocker = service.submit(fv.endless())
    needed = service.upload(fv.seal.encrypt([1]), expires_in=3)
    job = service.submit(fv.endless(pairs=[[needed, needed]] * 5000))
    witness = service.upload(b"expires later, and is not needed", expires_in=3)
    problem(service.http.delete(f"/v1/objects/{needed}"), 409, "object-in-use")

    wait_for(lambda: service.http.get(f"/v1/objects/{witness}").status_code == 404)
    assert service.http.get(f"/v1/objects/{needed}").status_code == 200
    cancel(service, job), cancel(service, blocker)
    wait_for(lambda: service.http.get(f"/v1/objects/{needed}").status_code == 404)


def test_a_changed_byte_on_disk_is_reported_and_never_served_or_computed_on(service, fv):
    before = stored_files(service)
    damaged = service.upload(fv.seal.encrypt([1]))
    (path,) = stored_files(service) - before
    data = bytearray(path.read_bytes())
    data[1001] ^= 1
    path.write_bytes(data)

    problem(service.http.get(f"/v1/objects/{damaged}"), 500, "object-corrupt")
    error = service.wait(service.submit(fv.request(pairs=[[fv.a, damaged]])))["error"]
    assert (error["code"], error["object"]) == ("object-corrupt", damaged)
    assert service.http.delete(f"/v1/objects/{damaged}").status_code == 204
