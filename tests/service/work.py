"""Jobs to submit, and checks of what comes back by SEAL and by plain integers."""

import functools
import warnings

from safetensors.numpy import load

from ciphermill import IntegerKeys
from ciphermill_core.integer.formats import save_secret_key
from tests.support.seal import session
from tests.support.servers import wait_for


class Fv:
    """A key set and two ciphertexts, stored through `http`."""

    def __init__(self, http, seal=None):
        self.http, self.seal = http, seal or session()
        self.x, self.y = self.seal.random_values(1), self.seal.random_values(2)
        self.params = http.upload(self.seal.params_bytes)
        self.relin_keys = http.upload(self.seal.relin_bytes)
        self.a, self.b = (http.upload(self.seal.encrypt(values)) for values in (self.x, self.y))

    def request(self, count=1, **changes):
        keys = {"params": self.params, "relin_keys": self.relin_keys}
        return {"op": "fv.multiply", **keys, "pairs": [[self.a, self.b]] * count, **changes}

    def endless(self, **changes):
        """A job that runs for minutes, and is there to be interrupted."""
        return self.request(5000, backend="gmpy2", **changes)

    def decrypt(self, object_id):
        return self.seal.decrypt(self.http.download(object_id))

    def times(self, x, y):
        return [u * v % self.seal.t for u, v in zip(x, y, strict=True)]

    def check(self, job):
        assert job["status"] == "succeeded", job
        assert self.decrypt(job["outputs"][-1]) == self.times(self.x, self.y)


@functools.cache
def cnt_keys():
    """A toy public key, its secret key's file, and the secret p."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        keys = IntegerKeys.generate("cnt", "toy")
    secret = save_secret_key(keys._secret)
    return keys.public_key, secret, _integer(secret, "p")


class Cnt:
    def __init__(self, http):
        self.http = http
        self.key = http.upload(cnt_keys()[0])

    def request(self, bits, **changes):
        return {"op": "cnt.encrypt", "public_key": self.key, "bits": bits, **changes}

    def decrypt(self, job):
        assert job["status"] == "succeeded", job
        return decrypt_bits(map(self.http.download, job["outputs"]), cnt_keys()[2])


def decrypt_bits(files, p):
    return "".join(str(((_integer(file, "c") + p // 2) % p - p // 2) % 2) for file in files)


def _integer(file, name):
    return int.from_bytes(load(file)[name].tobytes(), "little")


def problem(response, status, code):
    """The problem document, after checking that it is one and names this cause."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    document = response.json()
    assert (response.status_code, document["code"]) == (status, code), document
    assert document["status"] == status
    assert document["type"].endswith(f":{code}")
    assert document["title"]
    assert document["detail"]
    return document


def under_way(http, job):
    """The job once some of its arithmetic is done."""
    return wait_for(lambda: (now := http.job(job))["progress"] > 0 and now, "the job to run")


def cancel(http, job):
    return http.post(f"/v1/jobs/{job['id']}/cancel").json()


def run_batch(http, requests):
    response = http.post("/v1/batches", json={"jobs": requests}, headers={"Prefer": "wait=280"})
    assert response.status_code == 200, response.text
    return response.json()["jobs"]


def stored_files(service, folder="[0-9a-f][0-9a-f]"):
    return set(service.data_dir.glob(f"objects/*/{folder}/*"))


def patched_python(folder, code):
    """The variables under which every Python process first runs this code."""
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder)}
