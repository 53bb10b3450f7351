"""Clients that multiply SEAL's ciphertexts through any fault, and the audit of their jobs."""

import itertools
import time
import uuid
from collections import Counter

import httpx
import numpy as np

from tests.support.seal import session

_OPERANDS = 32
_PATIENCE_S = 240


class Workload:
    """Safe to share between threads. Job `number` has a product that few others have."""

    def __init__(self, urls):
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        self._http = httpx.Client(timeout=60, limits=limits, trust_env=False)
        self._urls = itertools.cycle(urls)
        self._seal = seal = session()
        self._values = [np.array(seal.random_values(seed)) for seed in range(_OPERANDS)]
        self.retried = []
        self._uploads = set()
        self._jobs = {}
        self._keys = {
            "params": self.upload(seal.params_bytes),
            "relin_keys": self.upload(seal.relin_bytes),
        }
        self._operands = [self.upload(seal.encrypt(values)) for values in self._values]

    def call(self, method, path, **options):
        """Repeat a request, at the next API process, until it is neither lost nor put off."""
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            try:
                reply = self._http.request(method, next(self._urls) + path, **options)
            except httpx.TransportError:
                self.retried.append("no connection")
            else:
                if "retry-after" not in reply.headers:
                    assert reply.is_success, reply.text
                    return reply
                self.retried.append(reply.json()["code"])
            time.sleep(0.25)
        raise TimeoutError(f"{method} {path}: {self.retried[-1]}")

    def upload(self, data):
        object_id = self.call("POST", "/v1/objects", content=data).json()["id"]
        self._uploads.add(object_id)
        return object_id

    def fresh_operand(self):
        return self.upload(self._seal.encrypt([1]))

    def product_of(self, a, b):
        return {"op": "fv.multiply", **self._keys, "pairs": [[a, b]]}

    def product(self, number):
        return self.product_of(*(self._operands[side] for side in _sides(number)))

    def submit(self, request, wait=0):
        headers = {"Idempotency-Key": uuid.uuid4().hex, "Prefer": f"wait={wait}"}
        return self._seen(self.call("POST", "/v1/jobs", json=request, headers=headers).json())

    def look(self, job, wait=0):
        headers = {"Prefer": f"wait={wait}"}
        return self._seen(self.call("GET", f"/v1/jobs/{job['id']}", headers=headers).json())

    def wait(self, job):
        deadline = time.monotonic() + _PATIENCE_S
        while not job["ended_at"]:
            assert time.monotonic() < deadline, f"{job['id']} is still {job['status']}"
            job = self.look(job, wait=20)
        return job

    def check(self, number, job):
        """SEAL decrypts the job's output to the product that was asked for."""
        assert job["status"] == "succeeded", job["error"]
        (output,) = job["outputs"]
        seal, (a, b) = self._seal, (self._values[side] for side in _sides(number))
        ciphertext = seal.load(self.call("GET", f"/v1/objects/{output}").content)
        slots = seal.encoder.decode(seal.decryptor.decrypt(ciphertext))
        assert np.array_equal(np.asarray(slots) % seal.t, a * b % seal.t), "a wrong product"

    def audit(self, processes):
        """What shows that a job was lost or ended twice, counted by kind. Empty if all is well."""
        listed = {job["id"]: job for job in self._listing("/v1/jobs")}
        stored = {each["id"] for each in self._listing("/v1/objects")}
        expected = self._uploads.union(*(job["outputs"] for job in listed.values()))
        endings = Counter(
            record["job_id"]
            for process in processes
            for status in ("succeeded", "failed", "cancelled")
            for record in process.logged(f"job {status}")
        )
        both = listed.keys() & self._jobs.keys()
        return +Counter(
            {
                "jobs missing": len(self._jobs.keys() - listed.keys()),
                "jobs that nobody was told of": len(listed.keys() - self._jobs.keys()),
                "jobs that never ended": sum(not job["ended_at"] for job in listed.values()),
                "jobs that ended twice": sum(count > 1 for count in endings.values()),
                "endings that changed": sum(
                    _ending(self._jobs[key]) != _ending(listed[key]) for key in both
                ),
                "objects missing": len(expected - stored),
                "outputs of no job": len(stored - expected),
                "jobs miscounted as open": abs(self.call("GET", "/v1/usage").json()["open_jobs"]),
                "errors of the service's own": sum(
                    process.log.count('"exception": ') for process in processes
                ),
            }
        )

    def _seen(self, job):
        """Keep the first ending that a client was shown."""
        if not self._jobs.get(job["id"], {}).get("ended_at"):
            self._jobs[job["id"]] = job
        return job

    def _listing(self, path):
        query = {"limit": 500}
        while True:
            page = self.call("GET", path, params=query).json()
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]


def _sides(number):
    return number % _OPERANDS, number // _OPERANDS % _OPERANDS


def _ending(job):
    return job["status"], job["ended_at"], job["outputs"]
