"""Clients that multiply SEAL's ciphertexts through any fault, and the audit of their jobs."""

import itertools
import json
import time
import uuid
from collections import Counter

import httpx
import numpy as np

from tests.support.frames import frames, unframed
from tests.support.seal import session

_OPERANDS = 32
_PATIENCE_S = 240


class Products:
    """Stored keys and operands. Product `number` is one that few other numbers have."""

    def __init__(self, upload, seal):
        self.seal = seal
        self._values = [np.array(seal.random_values(seed)) for seed in range(_OPERANDS)]
        self._ciphertexts = list(map(seal.encrypt, self._values))
        self._keys = {"params": upload(seal.params_bytes), "relin_keys": upload(seal.relin_bytes)}
        self._ids = list(map(upload, self._ciphertexts))

    def request(self, pairs):
        return {"op": "fv.multiply", **self._keys, "pairs": pairs}

    def stored(self, *numbers):
        return self.request([[self._ids[side] for side in _sides(each)] for each in numbers])

    def inline(self, number):
        """The body for POST /v1/compute. Its expiry tells the audit what a call left behind."""
        request = self.request([["operand_0", "operand_1"]]) | {"expires_in": 86_400}
        operands = (self._ciphertexts[side] for side in _sides(number))
        return frames([json.dumps(request).encode(), *operands])

    def check(self, number, output):
        """SEAL decrypts the output to the product that was asked for, in every slot."""
        seal, (a, b) = self.seal, (self._values[side] for side in _sides(number))
        slots = seal.encoder.decode(seal.decryptor.decrypt(seal.load(output)))
        assert np.array_equal(np.asarray(slots) % seal.t, a * b % seal.t), "a wrong product"


class Workload:
    """Safe to share between threads."""

    def __init__(self, urls, seal=None, api_key=None):
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http = httpx.Client(timeout=60, limits=limits, headers=headers, trust_env=False)
        self._urls = itertools.cycle(urls)
        self.retried, self._repeated_paths = [], []
        self._uploads = set()
        self._discarded = set()
        self._jobs = {}
        self.products = Products(self.upload, seal or session())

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
            self._repeated_paths.append(path)
            time.sleep(0.25)
        raise TimeoutError(f"{method} {path}: {self.retried[-1]}")

    def upload(self, data):
        object_id = self.call("POST", "/v1/objects", content=data).json()["id"]
        self._uploads.add(object_id)
        return object_id

    def fresh_operand(self):
        return self.upload(self.products.seal.encrypt([1]))

    def product_of(self, a, b):
        return self.products.request([[a, b]])

    def product(self, number):
        return self.products.stored(number)

    def submit(self, request, wait=0):
        return self._seen(self.call("POST", "/v1/jobs", json=request, headers=_once(wait)).json())

    def run_batch(self, requests):
        """The jobs, once all have ended."""
        reply = self.call("POST", "/v1/batches", json={"jobs": requests}, headers=_once(20))
        deadline = time.monotonic() + _PATIENCE_S
        while not (batch := reply.json())["ended"]:
            assert time.monotonic() < deadline, f"{batch['id']} is stuck at {batch['counts']}"
            reply = self.call("GET", f"/v1/batches/{batch['id']}", headers={"Prefer": "wait=20"})
        return list(map(self._seen, batch["jobs"]))

    def compute(self, body):
        """The job and its outputs."""
        reply = self.call("POST", "/v1/compute", content=body, headers={"Prefer": "wait=20"})
        if reply.status_code == 202:
            job = self.wait(self._seen(reply.json()))
            return job, self.outputs([job], discard=True)
        text, *outputs = unframed(reply.content)
        job = self._seen(json.loads(text))
        assert job["status"] == "succeeded", job["error"]
        return job, outputs

    def look(self, job, wait=0):
        headers = {"Prefer": f"wait={wait}"}
        return self._seen(self.call("GET", f"/v1/jobs/{job['id']}", headers=headers).json())

    def wait(self, job):
        deadline = time.monotonic() + _PATIENCE_S
        while not job["ended_at"]:
            assert time.monotonic() < deadline, f"{job['id']} is still {job['status']}"
            job = self.look(job, wait=20)
        return job

    def outputs(self, jobs, discard=False):
        """Those of all the jobs, which must have succeeded, in order."""
        for job in jobs:
            assert job["status"] == "succeeded", job["error"]
        ids = [object_id for job in jobs for object_id in job["outputs"]]
        contents = unframed(self.call("POST", "/v1/objects/download", json={"ids": ids}).content)
        if discard:
            self.call("POST", "/v1/objects/delete", json={"ids": ids})
            self._discarded.update(ids)
        return contents

    def check(self, number, job):
        (output,) = self.outputs([job])
        self.products.check(number, output)

    def audit(self, processes):
        """What shows that a job was lost or ended twice, counted by kind. Empty if all is well."""
        listed = {job["id"]: job for job in self._listing("/v1/jobs")}
        stored = {each["id"] for each in self._listing("/v1/objects") if not each["expires_at"]}
        expected = self._uploads.union(
            *(j["outputs"] for j in listed.values() if not j["expires_at"])
        )
        expected -= self._discarded
        endings = Counter(
            job_id
            for process in processes
            for status in ("succeeded", "failed", "cancelled")
            for record in process.logged(f"job {status}")
            for job_id in record.get("job_ids") or [record["job_id"]]
        )
        # A call to /v1/compute whose reply is lost is made again, as a new job.
        untold = [listed[key] for key in listed.keys() - self._jobs.keys()]
        excused = min(
            sum(bool(j["expires_at"]) for j in untold), self._repeated_paths.count("/v1/compute")
        )
        both = listed.keys() & self._jobs.keys()
        return +Counter(
            {
                "jobs missing": len(self._jobs.keys() - listed.keys()),
                "jobs that nobody was told of": len(untold) - excused,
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


def _once(wait):
    return {"Idempotency-Key": uuid.uuid4().hex, "Prefer": f"wait={wait}"}


def _sides(number):
    return number % _OPERANDS, number // _OPERANDS % _OPERANDS


def _ending(job):
    return job["status"], job["ended_at"], job["outputs"]
