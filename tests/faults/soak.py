"""Many jobs from many clients under every fault: `python -m tests.faults.soak --help`."""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from rich.console import Console
from rich.table import Table

from tests.faults.fleet import Fleet, down, flip_a_bit
from tests.faults.workload import Workload

OUTAGE_S = 3
MEMORY_ROWS = 20


class Soak:
    """The second API process and the second worker are never killed, so a leak shows in them."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.work = Workload([api.url for api in fleet.apis])
        self.latencies, self.losses, self.faults, self.memory = [], [], [], []
        self.run_again = []
        self._clients_done = threading.Event()

    def run(self, jobs, clients, rounds):
        self._start = time.monotonic()
        with ThreadPoolExecutor(2) as helpers:
            chores = [helpers.submit(self._strike, jobs, rounds), helpers.submit(self._watch)]
            pool = ThreadPoolExecutor(clients)
            try:
                list(pool.map(self._one_job, range(jobs)))
                self.seconds = self._elapsed()
            finally:
                self._clients_done.set()
                pool.shutdown(cancel_futures=True)
            for chore in chores:
                chore.result()
        self.losses += self.work.audit(self.fleet.processes).elements()

    def _elapsed(self):
        return time.monotonic() - self._start

    def _one_job(self, number):
        start = time.monotonic()
        try:
            job = self.work.wait(self.work.submit(self.work.product(number), wait=20))
            self.work.check(number, job)
        except (AssertionError, TimeoutError) as error:
            self.losses.append(str(error))
        else:
            self.run_again.append(job["attempts"] > 1)
        self.latencies.append(time.monotonic() - start)

    def _strike(self, jobs, rounds):
        """One fault at a time, spread evenly over the jobs."""
        fleet = self.fleet
        faults = rounds * [
            ("kill -9 of a worker", lambda: self._kill(fleet.workers[0])),
            ("kill -9 of an API process", lambda: self._kill(fleet.apis[0])),
            ("Redis restarted empty", lambda: self._outage(down(fleet.redis))),
            ("PostgreSQL restarted", lambda: self._outage(down(fleet.postgres))),
            ("the store down", lambda: self._outage(down(fleet.s3))),
            ("the store full", lambda: self._outage(fleet.store_full())),
            ("a corrupted object", self._corrupt),
            ("a job that crashes its process", self._crash),
        ]
        for place, (name, fault) in enumerate(faults, 1):
            while len(self.latencies) < jobs * place / (len(faults) + 2):
                if self._clients_done.wait(0.1):
                    break
            began, done = self._elapsed(), len(self.latencies)
            print(f"{began:5.0f} s, {done:6,} jobs: {name}", flush=True)
            fault()
            self.faults.append(done < jobs)

    def _kill(self, process):
        process.kill()
        process.start()

    def _outage(self, condition):
        with condition:
            time.sleep(OUTAGE_S)

    def _corrupt(self):
        victim = self.work.fresh_operand()
        self.fleet.corrupt(victim, flip_a_bit)
        self._must_fail(self.work.product_of(victim, victim), "object-corrupt")

    def _crash(self):
        operand = self.work.upload(b"crash the child")
        self._must_fail({"op": "int.multiply", "a": operand, "b": operand}, "worker-crashed")

    def _must_fail(self, request, code):
        job = self.work.wait(self.work.submit(request))
        if (job["error"] or {}).get("code") != code:
            self.losses.append(f"a job that should have failed with {code} did not")

    def _watch(self):
        fleet = self.fleet
        while not self._clients_done.wait(1):
            processes = [each.popen for each in fleet.processes]
            processes += [each.process for each in (fleet.redis, fleet.postgres, fleet.s3)]
            sizes = [_resident_mib(each.pid) for each in processes]
            self.memory.append([self._elapsed(), len(self.latencies), *sizes, os.getloadavg()[0]])


def _resident_mib(pid):
    """Of a process and its children, with shared pages divided among those that share them."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
    return total / 2**20


def report(soak, clients):
    names = ("s", "jobs", "API 1", "API 2", "worker 1", "worker 2", "Redis", "PostgreSQL", "S3")
    table = Table(*names, "load", title="Memory in MiB; number 2 is never killed", box=None)
    for column in table.columns:
        column.justify = "right"
    for row in sorted({*np.linspace(0, len(soak.memory) - 1, MEMORY_ROWS, dtype=int)}):
        table.add_row(*(f"{value:,.0f}" for value in soak.memory[row]))
    Console(width=100).print(table)

    jobs, (p50, p99) = len(soak.latencies), np.percentile(soak.latencies, [50, 99])
    print(f"{jobs:,} jobs from {clients} clients in {soak.seconds:.0f} s on {os.cpu_count()} cores")
    print(f"{jobs / soak.seconds:.1f} jobs a second, outages included")
    print(f"from submitting to a checked product: p50 {p50:.2f} s, p99 {p99:.2f} s")
    print(f"{sum(soak.faults)} of {len(soak.faults)} faults began under load")
    print(f"{sum(soak.run_again):,} jobs ran more than once")
    print(f"requests repeated: {dict(Counter(soak.work.retried))}")
    print(f"losses: {len(soak.losses)}")
    for loss, count in Counter(soak.losses).most_common(10):
        print(f"  {count} × {loss}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak")
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=2, help="how often each fault strikes")
    options = parser.parse_args()
    Path("build").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="soak-", dir="build")).resolve()
    print(f"The service's logs are in {folder}", flush=True)
    with Fleet(folder, apis=2, workers=2, lease_s=5) as fleet:
        soak = Soak(fleet)
        soak.run(options.jobs, options.clients, options.rounds)
    report(soak, options.clients)
    sys.exit(bool(soak.losses))


if __name__ == "__main__":
    main()
