"""The queue in Redis: a sorted set of tenants for each lane, and a channel for news."""

import asyncio
import json
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

from ciphermill_service.queue.interface import Queue, Ticket

log = logging.getLogger(__name__)

_TIMEOUT_S = 3  # above the longest wait of `take`
_RECONNECT_S = 0.25


class RedisQueue(Queue):
    def __init__(self, url: str, installation: str) -> None:
        super().__init__()
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=32,
            timeout=_TIMEOUT_S,
            decode_responses=True,
            socket_timeout=_TIMEOUT_S,
            socket_connect_timeout=1,
            socket_keepalive=True,
        )
        self._redis = Redis.from_pool(pool)
        # The braces keep all keys on one node of a cluster, as a pop from several lanes needs.
        self._prefix = f"ciphermill:{{{installation}}}:"
        self._channel = f"{self._prefix}news"
        self._down = False

    async def offer(self, tickets: Iterable[Ticket]) -> None:
        lanes: dict[str, dict[str, float]] = {}
        for ticket in tickets:
            lanes.setdefault(ticket.lane, {})[ticket.tenant] = time.time()
        with self._best_effort():
            for lane, tenants in lanes.items():
                await self._redis.zadd(self._prefix + lane, tenants, nx=True)

    async def take(self, lanes: Sequence[str], timeout: float) -> Ticket | None:
        with self._best_effort():
            popped = await self._redis.bzpopmin([self._prefix + lane for lane in lanes], timeout)
            if not popped:
                return None
            key, tenant = map(str, popped[:2])
            return Ticket(key.removeprefix(self._prefix), tenant)
        await asyncio.sleep(_RECONNECT_S)
        return None

    async def announce(self, job_ids: Sequence[str], *, ended: bool) -> None:
        with self._best_effort():
            await self._redis.publish(self._channel, json.dumps([job_ids, ended]))

    async def listen(self) -> None:
        while True:
            with self._best_effort():
                async with self._redis.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe(self._channel)
                    while True:
                        if message := await channel.get_message(timeout=1):
                            self.watches.tell(*json.loads(message["data"]))
            await asyncio.sleep(_RECONNECT_S)

    async def take_turn(self, chore: str, seconds: float) -> bool:
        with self._best_effort():
            key = f"{self._prefix}turn:{chore}"
            return bool(await self._redis.set(key, 1, nx=True, px=int(seconds * 1000)))
        return True  # chores are safe to repeat

    async def reachable(self) -> bool:
        with self._best_effort():
            await self._redis.exists(self._channel)
            return True
        return False

    async def close(self) -> None:
        await self._redis.aclose()

    @contextmanager
    def _best_effort(self) -> Iterator[None]:
        try:
            yield
        except (RedisError, OSError) as error:
            if not self._down:
                log.warning("Redis does not answer", extra={"error": str(error)})
            self._down = True
        else:
            self._down = False
