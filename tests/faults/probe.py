"""Submits one job at a steady rate until its input ends, then prints how long each took.

It is a process of its own, so that nothing else holds its interpreter. A job's time counts from
when it was due, so a stall shows in every job that falls within it.
"""

import json
import select
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

JOBS_A_SECOND = 20
PATIENCE_S = 30
_CONNECTIONS = 64


def main(port, api_key, request):
    body, local = json.dumps(request).encode(), threading.local()
    headers = {"Authorization": f"Bearer {api_key}", "Prefer": f"wait={PATIENCE_S}"}

    def one_job(due):
        """Its time, or None if it did not succeed within PATIENCE_S."""
        if not hasattr(local, "connection"):
            local.connection = HTTPConnection("127.0.0.1", port, PATIENCE_S)
        try:
            if time.monotonic() - due < PATIENCE_S:
                local.connection.request("POST", "/v1/jobs", body, headers)
                if json.load(local.connection.getresponse())["status"] == "succeeded":
                    return time.monotonic() - due
        except OSError:
            local.connection.close()
        return None

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        pool.submit(one_job, time.monotonic()).result()
        print("ready", flush=True)
        due, jobs = time.monotonic(), []
        while not select.select([sys.stdin], [], [], max(0, due - time.monotonic()))[0]:
            jobs.append(pool.submit(one_job, due))
            due += 1 / JOBS_A_SECOND
    json.dump([job.result() for job in jobs], sys.stdout)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
