"""Who waits for whom. The meter's clock moves only when a test moves it."""

import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from types import SimpleNamespace

import psutil
import pytest

from ciphermill_service.problems import ProblemError
from ciphermill_service.tenants import metering
from ciphermill_service.tenants.metering import CallerGoneError, MeteredRequest, Meters


class Process:
    """The meters of one API process, and its clock."""

    def __init__(self):
        self.meters, self.now, self.used = Meters(), 1000.0, 0.0
        self.gave_way = threading.Event()

    def work(self, seconds):
        self.now += seconds
        self.used += seconds

    def sleep(self, seconds):
        self.gave_way.set()
        time.sleep(seconds)

    @asynccontextmanager
    async def request(self, tenant):
        """Yields an event that stands for the caller's going."""
        gone = asyncio.Event()

        async def receive():
            await gone.wait()
            return {"type": "http.disconnect"}

        with MeteredRequest():
            await self.meters.admit(tenant)
            metering.body_ended(receive)
            yield gone

    def start(self, tenant, work):
        async def serve():
            async with self.request(tenant):
                return await work()

        return asyncio.create_task(serve())


def in_process(test):
    def run(monkeypatch):
        process = Process()
        clock = SimpleNamespace(
            monotonic=lambda: process.now, thread_time=lambda: process.used, sleep=process.sleep
        )
        monkeypatch.setattr(metering, "time", clock)
        asyncio.run(asyncio.wait_for(test(process), 60))

    return run


async def settle():
    await asyncio.sleep(0.05)


def slow_steps(process, done, count=3):
    for step in metering.checkpoints(range(count)):
        process.work(0.02)
        done.append(step)


@in_process
async def test_a_thread_gives_way_to_a_lighter_tenant_until_its_request_ends(process):
    done = []
    async with process.request("light"):
        heavy = process.start("heavy", lambda: metering.run(slow_steps, process, done))
        await asyncio.to_thread(process.gave_way.wait, 60)
        assert done == [0]
    await heavy
    assert done == [0, 1, 2]


@in_process
async def test_a_tenant_that_gives_way_keeps_its_share(process):
    done = []

    async def work():
        async for some in metering.slices(range(250)):
            process.work(0.01)
            done.extend(some)

    async with process.request("light"):
        heavy = process.start("heavy", work)
        for count in (100, 200):
            await settle()
            assert len(done) == count
            process.now += 0.02  # twice what the slice took
        await heavy
    assert done == list(range(250))


@in_process
async def test_nobody_gives_way_to_their_own_requests_or_to_one_that_only_waits(process):
    async with process.request("waiting"):
        process.now += 1
        async with process.request("heavy"):
            await process.start("heavy", lambda: metering.run(slow_steps, process, []))
    assert not process.gave_way.is_set()


@in_process
async def test_a_flood_of_small_requests_gives_way_too(process):
    async with process.request("light"):
        flood = [process.start("flood", lambda: asyncio.sleep(0)) for _ in range(100)]
        await settle()
        assert sum(each.done() for each in flood) < 10
        await process.start("light", lambda: asyncio.sleep(0))
    await asyncio.gather(*flood)


@in_process
async def test_work_stops_when_its_caller_has_gone(process):
    async with process.request("tenant") as gone:
        gone.set()
        with pytest.raises(CallerGoneError):
            await metering.run(slow_steps, process, [], 10**12)
        with pytest.raises(CallerGoneError):
            async for _ in metering.slices(range(10**6)):
                pass


@in_process
async def test_a_process_is_killed_when_its_caller_has_gone(process):
    before = set(psutil.Process().children())
    async with process.request("tenant") as gone:
        command = [sys.executable, "-c", "import time; time.sleep(600)"]
        running = asyncio.create_task(metering.run(metering.run_process, command))
        while not (started := set(psutil.Process().children()) - before):
            await settle()
        gone.set()
        with pytest.raises(CallerGoneError):
            await running
    assert not started.pop().is_running()


@in_process
async def test_one_tenant_cannot_take_every_thread(process):
    release, inside = threading.Event(), threading.Semaphore(0)

    def block():
        inside.release()
        release.wait(60)

    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(metering.MAX_THREADS + 2))
    blocked = [process.start("heavy", lambda: metering.run(block)) for _ in range(40)]
    for _ in range(metering.MAX_THREADS):
        assert await asyncio.to_thread(inside.acquire, timeout=60)
    assert await process.start("light", lambda: metering.run(abs, -7)) == 7
    assert not inside.acquire(blocking=False)
    release.set()
    await asyncio.gather(*blocked)


@in_process
async def test_open_requests_are_limited_for_each_tenant(process):
    release = asyncio.Event()
    held = [process.start("heavy", release.wait) for _ in range(metering.MAX_OPEN_REQUESTS)]
    with pytest.raises(ProblemError, match="4,096 requests at once"):
        await process.start("heavy", release.wait)
    await process.start("light", lambda: asyncio.sleep(0))
    release.set()
    await asyncio.gather(*held)
    await process.start("heavy", release.wait)
