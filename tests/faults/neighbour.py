"""What one tenant can do that might stall the others. Each act checks the answer that it gets."""

import json
import re
import socket
import time
from contextlib import ExitStack

from tests.support.frames import frames
from tests.support.seal import session

MANY_OBJECTS = 60_000


def xor_chain(gates):
    """A Bristol Fashion circuit of two inputs, whose output is the first if `gates` is even."""
    lines = (f"2 1 {wire if wire > 1 else 0} 1 {wire + 1} XOR\n" for wire in range(1, gates + 1))
    return f"{gates} {gates + 2}\n2 1 1\n1 1\n\n{''.join(lines)}".encode()


class Neighbour:
    """A new tenant of the service. A job of its is given `patience_s`, and then cancelled."""

    def __init__(self, service, patience_s, name="neighbour"):
        made = service.command("keys", "create", "--tenant", name, "--json")
        http = self.http = service.client(json.loads(made.stdout)["key"])
        self._patience_s = patience_s
        seal, bits = session(), session(t=2)
        self._keys = {
            "params": http.upload(seal.params_bytes),
            "relin_keys": http.upload(seal.relin_bytes),
        }
        self._x = http.upload(seal.encrypt([1, 2, 3]))
        self._bit_params = http.upload(bits.params_bytes)
        self._bit = http.upload(bits.encryptor.encrypt_zero().to_string())
        self._objects = []

    def abandon_batches(self):
        """32 batches of 1,000 jobs that name a circuit of 5,000 gates, on dropped connections."""
        body = json.dumps({"jobs": [self._boolean_job(5000)] * 1000}).encode()
        url = self.http.base_url
        head = (
            f"POST /v1/batches HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
            f"Authorization: {self.http.headers['authorization']}\r\n\r\n"
        )
        with ExitStack() as connections:
            for _ in range(32):
                connection = socket.create_connection((url.host, url.port), timeout=60)
                connections.enter_context(connection).sendall(head.encode() + body)
            time.sleep(1)
        time.sleep(self._patience_s)
        self._cancel_all()

    def submit_long_circuit(self):
        """A chain of 500,000 XOR gates."""
        self._run(self._boolean_job(500_000))

    def upload_many(self):
        """60,000 objects in one upload."""
        reply = self._upload(number.to_bytes(4, "big") for number in range(MANY_OBJECTS))
        assert reply.status_code == 201, reply.text
        self._objects = re.findall("obj_[0-9a-f]+", reply.text)
        assert len(self._objects) == MANY_OBJECTS

    def delete_many(self):
        """The objects of `upload_many`, in one request."""
        reply = self.http.post("/v1/objects/delete", json={"ids": self._objects})
        assert reply.status_code == 204, reply.text

    def post_many_jobs(self):
        """10,000 jobs in one batch."""
        operand = self.http.upload(b"\x07")
        job = {"op": "int.multiply", "a": operand, "b": operand, "expires_in": 1}
        reply = self._post("/v1/batches", {"jobs": [job] * 10_000})
        assert self.http.post(f"{reply.headers['location']}/cancel").is_success

    def add_many_constants(self):
        """A chain of 5,000 `add_plain` steps, each with a list of its own."""
        steps = [
            {"out": f"x{i + 1}", "op": "add_plain", "args": [f"x{i}", [i, 1, 2]]}
            for i in range(5000)
        ]
        self._run(self._circuit_job(steps))

    def upload_past_quota(self):
        """64,000 empty objects, which the quota must be too small for."""
        reply = self._upload([b""] * 64_000)
        assert (reply.status_code, reply.json()["code"]) == (413, "storage-quota"), reply.text[:200]

    def fill_the_disk(self):
        """A job with 52 MB of outputs, which the disk must be too small for."""
        request = {"op": "fv.multiply", **self._keys, "pairs": [[self._x, self._x]] * 400}
        reply = self.http.post("/v1/jobs", json=request, headers=self._wait())
        if reply.status_code != 507:
            job = self._cancelled(reply)
            assert job["status"] == "cancelled" or job["error"]["code"] == "store-full", job

    def sum_terms_last(self):
        """10,000 terms that are all written before any is added."""
        terms = [
            {"out": f"t{i}", "op": "multiply_plain", "args": ["x0", i + 2]} for i in range(10_000)
        ]
        sums = [
            {"out": f"s{i}", "op": "add", "args": [f"s{i - 1}" if i > 1 else "t0", f"t{i}"]}
            for i in range(1, 10_000)
        ]
        self._run(self._circuit_job(terms + sums))

    def _boolean_job(self, gates):
        circuit = self.http.upload(xor_chain(gates), kind="circuit")
        job = {"params": self._bit_params, "circuit": circuit, "inputs": [self._bit] * 2}
        return {"op": "fv.evaluate", **job, "expires_in": 1}

    def _circuit_job(self, steps):
        job = {"inputs": {"x0": self._x}, "circuit": steps, "outputs": [steps[-1]["out"]]}
        return {"op": "fv.evaluate", **self._keys, **job, "expires_in": 1}

    def _upload(self, contents):
        return self.http.post("/v1/objects/upload", content=frames(contents))

    def _wait(self):
        return {"Prefer": f"wait={self._patience_s}"}

    def _post(self, path, body):
        reply = self.http.post(path, json=body, headers=self._wait())
        assert reply.is_success, reply.text
        return reply

    def _run(self, request):
        job = self._cancelled(self._post("/v1/jobs", request))
        assert job["status"] != "failed", job["error"]

    def _cancelled(self, reply):
        """The job, cancelled if it has not ended."""
        job = reply.raise_for_status().json()
        return job if job["ended_at"] else self.http.post(f"/v1/jobs/{job['id']}/cancel").json()

    def _cancel_all(self):
        for status in ("queued", "running"):
            while jobs := self.http.get("/v1/jobs", params={"status": status}).json()["items"]:
                for batch_id in {job["batch_id"] for job in jobs}:
                    self.http.post(f"/v1/batches/{batch_id}/cancel").raise_for_status()
