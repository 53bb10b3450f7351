"""What a running image must do, wherever it runs."""

from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.seal import session
from tests.support.servers import wait_for
from tests.support.service import Http

CHECKOUT = Path(__file__).parents[2]
API_KEY = "a-key-for-the-smoke-test"


def check_service(port):
    headers = {"Authorization": f"Bearer {API_KEY}"}
    url = f"http://127.0.0.1:{port}"
    with Http(base_url=url, headers=headers, timeout=300, trust_env=False) as http:

        def ready():
            with suppress(httpx.TransportError):
                return http.get("/readyz").is_success

        wait_for(ready, "the service", timeout=300)
        assert http.get("/v1/backends", headers={"Authorization": ""}).status_code == 401
        assert "<title>" in http.get("/").text

        seal = session()
        keys = {"params": seal.params_bytes, "relin_keys": seal.relin_bytes}
        request = {name: http.upload(data) for name, data in keys.items()}
        pair = [http.upload(seal.encrypt(values)) for values in ([2, 3], [5, 7])]
        job = http.run({"op": "fv.multiply", **request, "pairs": [pair]})
        assert job["metrics"]["backend"] == "native"
        assert seal.decrypt(http.download(job["outputs"][0]))[:3] == [10, 21, 0]
