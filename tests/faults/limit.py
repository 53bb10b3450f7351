"""What the API spends on accepting the largest circuits: `python -m tests.faults.limit`."""

import json
import sys
import tempfile
import time
from pathlib import Path

from ciphermill_core.rlwe.circuit.steps import MAX_STEPS
from ciphermill_service.settings import Limits
from tests.faults.neighbour import xor_chain
from tests.support.seal import session
from tests.support.service import Service

MOST_S, MOST_MB = 1, 100
# A step below counts as six JSON values, and the rest of the job as fewer than 20.
_JSON_STEPS = (Limits().max_request_values - 20) // 6


def jobs(http):
    bits = session(t=2)
    bit = http.upload(bits.encryptor.encrypt_zero().to_string())
    job = {"op": "fv.evaluate", "params": http.upload(bits.params_bytes)}
    circuit = http.upload(xor_chain(MAX_STEPS), kind="circuit")
    yield f"{MAX_STEPS:,} Bristol gates", job | {"circuit": circuit, "inputs": [bit, bit]}
    steps = [{"out": f"x{i + 1}", "op": "add", "args": [f"x{i}", "x0"]} for i in range(_JSON_STEPS)]
    named = {"inputs": {"x0": bit}, "circuit": steps, "outputs": [steps[-1]["out"]]}
    yield f"{_JSON_STEPS:,} JSON steps", job | named


def peak_mb(pid):
    """The process's most resident memory since the last call."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def main():
    missed = False
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        pid = service.api.popen.pid
        for name, job in jobs(service.http):
            body, _, before = json.dumps(job), peak_mb(pid), peak_mb(pid)
            start = time.perf_counter()
            reply = service.http.post("/v1/jobs", content=body).raise_for_status()
            seconds, more = time.perf_counter() - start, peak_mb(pid) - before
            service.http.post(f"{reply.headers['location']}/cancel").raise_for_status()
            print(f"{name}: accepted in {seconds:.2f} s, with {more:.0f} MB more in the API")
            missed |= seconds >= MOST_S or more >= MOST_MB
    sys.exit(missed)


if __name__ == "__main__":
    main()
