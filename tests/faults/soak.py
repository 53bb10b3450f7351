"""Many jobs from many clients under every fault: `python -m tests.faults.soak --help`."""

import argparse
import itertools
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
from rich.console import Console
from rich.table import Table

from tests.faults.fleet import Fleet, down, flip_a_bit
from tests.faults.neighbour import Neighbour
from tests.faults.workload import Products, Workload
from tests.support.seal import session
from tests.support.servers import wait_for

OUTAGE_S = 3
MEMORY_ROWS = 20
API_KEY = "the-key-of-the-fault-run"
#: The calls that make each 2,000 jobs: their kind, the jobs in each, and how many there are.
MIX = [("batch", 100, 19), ("single", 1, 60), ("compute", 1, 39), ("shared", 1, 1)]
# On gmpy2, so few pairs at n = 4096 take long enough for the workers to share them.
SHARED_PAIRS = 40


def calls(jobs):
    """The kind of each call, and the numbers of its jobs."""
    mix = [(kind, size) for kind, size, count in MIX for _ in range(count)]
    random.Random(0).shuffle(mix)
    done = 0
    for kind, size in itertools.cycle(mix):
        if done == jobs:
            return
        yield kind, range(done, done := min(done + size, jobs))


class Soak:
    """The second API process and the second worker are never killed, so a leak shows in them."""

    def __init__(self, fleet):
        self.fleet = fleet
        # The smallest products cost the least to make and check. Only longer jobs are shared.
        small = session(256, (50, 50), 7681)
        self.work = Workload([api.url for api in fleet.apis], small, API_KEY)
        self._large = Products(self.work.upload, session())
        self._neighbour = Neighbour(fleet.service, OUTAGE_S)
        self.latencies, self.losses, self.faults, self.memory = [], [], [], []
        self.done, self.checked = 0, Counter()
        self._counting = threading.Lock()
        self._clients_done = threading.Event()

    def run(self, jobs, clients, rounds):
        self._start = time.monotonic()
        with ThreadPoolExecutor(2) as helpers:
            chores = [helpers.submit(self._strike, jobs, rounds), helpers.submit(self._watch)]
            pool = ThreadPoolExecutor(clients)
            try:
                list(pool.map(self._call, calls(jobs)))
                self.seconds = self._elapsed()
            finally:
                self._clients_done.set()
                pool.shutdown(cancel_futures=True)
            for chore in chores:
                chore.result()
        with suppress(AssertionError):  # the audit counts those that stay open
            wait_for(lambda: not self.work.call("GET", "/v1/usage").json()["open_jobs"])
        self.losses += self.work.audit(self.fleet.processes).elements()
        if self._neighbour.http.get("/v1/usage").json()["open_jobs"]:
            self.losses.append("the other tenant has jobs that never ended")

    def _elapsed(self):
        return time.monotonic() - self._start

    def _call(self, call):
        kind, numbers = call
        start, jobs = time.monotonic(), []
        try:
            jobs = getattr(self, f"_{kind}")(numbers)
        except (AssertionError, TimeoutError) as error:
            self.losses += [f"{kind}: {error}"] * len(numbers)
        with self._counting:
            self.done += len(numbers)
            self.checked[kind] += len(jobs)
            self.checked["in parts"] += sum(job["metrics"].get("parts", 1) > 1 for job in jobs)
            self.checked["again"] += sum(job["attempts"] > 1 for job in jobs)
        self.latencies.append(time.monotonic() - start)

    def _batch(self, numbers):
        jobs = self.work.run_batch(list(map(self.work.product, numbers)))
        for number, output in zip(numbers, self.work.outputs(jobs), strict=True):
            self.work.products.check(number, output)
        return jobs

    def _single(self, numbers):
        job = self.work.wait(self.work.submit(self.work.product(*numbers), wait=20))
        self.work.check(*numbers, job)
        return [job]

    def _compute(self, numbers):
        job, [output] = self.work.compute(self.work.products.inline(*numbers))
        self.work.products.check(*numbers, output)
        return [job]

    def _shared(self, numbers):
        pairs = range(numbers[0], numbers[0] + SHARED_PAIRS)
        request = self._large.stored(*pairs) | {"backend": "gmpy2"}
        job = self.work.wait(self.work.submit(request, wait=20))
        for number, output in zip(pairs, self.work.outputs([job], discard=True), strict=True):
            self._large.check(number, output)
        return [job]

    def _strike(self, jobs, rounds):
        """One fault at a time, spread evenly over the jobs."""
        fleet, neighbour = self.fleet, self._neighbour
        faults = rounds * [
            ("kill -9 of a worker", lambda: self._kill(fleet.workers[0])),
            ("kill -9 of an API process", lambda: self._kill(fleet.apis[0])),
            ("Redis restarted empty", lambda: self._outage(down(fleet.redis))),
            ("PostgreSQL restarted", lambda: self._outage(down(fleet.postgres))),
            ("the store down", lambda: self._outage(down(fleet.s3))),
            ("the store full", lambda: self._outage(fleet.store_full())),
            ("a corrupted object", self._corrupt),
            ("a job that crashes its process", self._crash),
            ("a worker's children frozen", self._freeze),
        ]
        strains = [
            ("abandoned batches", neighbour.abandon_batches),
            ("a circuit of 500,000 gates", neighbour.submit_long_circuit),
            ("60,000 objects uploaded", neighbour.upload_many),
            ("60,000 objects deleted", neighbour.delete_many),
            ("a batch of 10,000 jobs", neighbour.post_many_jobs),
            ("5,000 constants", neighbour.add_many_constants),
            ("64,000 empty objects past a quota", self._pass_quota),
            ("outputs too large for the disk", self._fill_disk),
            ("10,000 terms summed last", neighbour.sum_terms_last),
        ]
        for place, (name, act) in enumerate(strains):
            faults.insert(place * (rounds + 1) + rounds, (f"another tenant: {name}", act))
        for place, (name, fault) in enumerate(faults, 1):
            while self.done < jobs * place / (len(faults) + 6):
                if self._clients_done.wait(0.1):
                    break
            print(f"{self._elapsed():5.0f} s, {self.done:7,} jobs: {name}", flush=True)
            self.faults.append(self.done < jobs)
            try:
                fault()
            except (AssertionError, TimeoutError, httpx.HTTPError) as error:
                self.losses.append(f"{name}: {error!r}")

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

    def _freeze(self):
        """They are never woken, so their jobs end only if the worker replaces them."""
        children = self.fleet.workers[0].children()
        for child in children:
            child.suspend()
        wait_for(lambda: not all(map(psutil.Process.is_running, children)), "a new child")

    def _pass_quota(self):
        """A quota is a setting of the API's, so this tenant gets a process with a small one."""
        api = self.fleet.service.add_api(max_storage_bytes=2 << 20)
        miser = Neighbour(self.fleet.service, OUTAGE_S, "miser")
        miser.http.base_url = api.url
        miser.upload_past_quota()
        api.stop()

    def _fill_disk(self):
        """The system refuses the workers a file past 48 MB, as it would on a full disk."""
        children = [child for worker in self.fleet.workers for child in worker.children()]
        _limit_files(children, 48_000_000)
        try:
            self._neighbour.fill_the_disk()
        finally:
            _limit_files(children, psutil.RLIM_INFINITY)

    def _must_fail(self, request, code):
        job = self.work.wait(self.work.submit(request))
        if (job["error"] or {}).get("code") != code:
            self.losses.append(f"a job that should have failed with {code} did not")

    def _watch(self):
        fleet = self.fleet
        while not self._clients_done.wait(5):
            processes = [each.popen for each in fleet.processes]
            processes += [each.process for each in (fleet.redis, fleet.postgres, fleet.s3)]
            sizes = [_resident_mib(each.pid) for each in processes]
            self.memory.append([self._elapsed(), self.done, *sizes, os.getloadavg()[0]])


def _limit_files(processes, size):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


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

    jobs, (p50, p99) = soak.done, np.percentile(soak.latencies, [50, 99])
    print(f"{jobs:,} jobs from {clients} clients in {soak.seconds:.0f} s on {os.cpu_count()} cores")
    print(f"{jobs / soak.seconds:.1f} jobs a second, outages included")
    print(f"from a call to its checked products: p50 {p50:.2f} s, p99 {p99:.2f} s")
    print(f"{sum(soak.faults)} of {len(soak.faults)} faults began under load")
    print("jobs checked:", ", ".join(f"{soak.checked[kind]:,} {kind}" for kind, *_ in MIX))
    print(f"{soak.checked['in parts']:,} jobs were shared among the workers")
    print(f"{soak.checked['again']:,} jobs ran more than once")
    print(f"requests repeated: {dict(Counter(soak.work.retried))}")
    print(f"losses: {len(soak.losses)}")
    for loss, count in Counter(soak.losses).most_common(10):
        print(f"  {count} × {loss}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak")
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=2, help="how often each fault strikes")
    options = parser.parse_args()
    Path("build").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="soak-", dir="build")).resolve()
    print(f"The service's logs are in {folder}", flush=True)
    with Fleet(
        folder, apis=2, workers=2, lease_s=5, backends="native,gmpy2", api_key=API_KEY
    ) as fleet:
        soak = Soak(fleet)
        soak.run(options.jobs, options.clients, options.rounds)
    report(soak, options.clients)
    sys.exit(bool(soak.losses))


if __name__ == "__main__":
    main()
