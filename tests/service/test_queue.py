"""Tenants share the workers' time, in one process and on Redis."""

import asyncio
import random
from collections import Counter

import pytest

from ciphermill_service.queue import open_queue
from ciphermill_service.queue.interface import Ticket
from tests.support.servers import Redis

LANES = ["auto:short", "native:short", "auto:long"]
ANN, BOB = Ticket("auto:short", "ann"), Ticket("auto:short", "bob")


@pytest.fixture(scope="module")
def redis():
    with Redis() as redis:
        yield redis


@pytest.fixture(params=["local", "redis"])
def on_queue(request, redis):
    def run(test):
        async def opened():
            queue = open_queue(redis.url if request.param == "redis" else None, request.node.name)
            try:
                return await test(queue)
            finally:
                await queue.close()

        return asyncio.run(opened())

    return run


async def serve(queue, seconds, turns):
    """The time that each tenant gets, if it always has work in its tickets' lanes."""
    used = Counter()
    await queue.offer(seconds)
    for _ in range(turns):
        ticket = await queue.take(LANES, 0.01)
        await queue.offer([ticket])
        await queue.charge(ticket, seconds[ticket])
        used[ticket.tenant] += seconds[ticket]
    return used


def test_long_turns_and_more_lanes_get_a_tenant_no_more_time(on_queue):
    seconds = {ANN: 20, Ticket("native:short", "ann"): 20, BOB: 1}
    used = on_queue(lambda queue: serve(queue, seconds, 105))
    assert used == {"ann": 100, "bob": 100}


def test_a_tenant_neither_saves_up_idle_time_nor_owes_for_what_nobody_wanted(on_queue):
    async def test(queue):
        await serve(queue, {ANN: 1}, 50)
        await queue.charge(await queue.take(LANES, 0.01), 3600)
        return await serve(queue, {ANN: 1, BOB: 1}, 10)

    assert on_queue(test) == {"ann": 5, "bob": 5}


def test_a_ticket_that_is_passed_over_stays(on_queue):
    async def test(queue):
        await queue.offer([ANN, BOB])
        return [await queue.take(LANES, 0.01, passing) for passing in ([ANN], [ANN], [], [])]

    assert on_queue(test) == [BOB, None, ANN, None]


def test_redis_does_what_the_local_queue_does(redis):
    tickets = [Ticket(lane, tenant) for lane in LANES for tenant in ("ann", "bob", "cy")]

    async def takes(url):
        queue, rng, taken = open_queue(url, "compared"), random.Random(1), []
        for _ in range(400):
            await queue.offer(rng.sample(tickets, rng.randrange(3)))
            lanes = rng.sample(LANES, rng.randint(1, 3))
            taken.append(await queue.take(lanes, 0.001, rng.sample(tickets, 2)))
            await queue.charge(rng.choice(tickets), rng.randint(-4, 16) / 8)
        await queue.close()
        return taken

    expected = asyncio.run(takes(None))
    assert set(expected) == {None, *tickets}
    assert asyncio.run(takes(redis.url)) == expected
