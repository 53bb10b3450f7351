"""Run by an installed copy, outside the checkout: prints what it found as JSON."""

import json

import httpx
import numpy

import ciphermill

client = ciphermill.Client()
keys = ciphermill.FvKeys.generate("seal-4096")
product = client.fv(keys).multiply(keys.encrypt([2, 3]), keys.encrypt([4, 5]))
bit_keys = ciphermill.IntegerKeys.generate("cnt", "toy")
bits = client.encrypt_bits(bit_keys, "0110")
found = {
    "package": ciphermill.__file__,
    "numpy": numpy.__version__,
    "product": keys.decrypt(product),
    "bits": list(map(bit_keys.decrypt, bits)),
    "metrics": client.last_job.metrics.model_dump(),
    "reasons": {backend.name: backend.reason for backend in client.backends()},
    "dashboard": httpx.get(client.url).headers["content-type"],
    "chart_library_bytes": len(httpx.get(f"{client.url}/dashboard/plotly.js").content),
}
print(json.dumps(found))
