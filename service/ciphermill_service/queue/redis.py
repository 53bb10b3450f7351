"""The queue in Redis, which does what `LocalQueue` does.

Each lane is a sorted set of tenants, by the time that they have used. Each account is a hash of
those times, with its clock under the empty name. A channel carries news of jobs.
"""

import asyncio
import json
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

from ciphermill_service.queue.interface import LANES, Queue, Ticket, lane_length

log = logging.getLogger(__name__)

_TIMEOUT_S = 3  # above the longest wait of `take`
_RECONNECT_S = 0.25
_POLL_S = 0.02

# KEYS: a lane and its account. ARGV: a tenant and the seconds to add.
_ADD = """
local clock = tonumber(redis.call('HGET', KEYS[2], '') or 0)
local used = math.max(clock, tonumber(redis.call('HGET', KEYS[2], ARGV[1]) or 0) + ARGV[2])
redis.call('HSET', KEYS[2], ARGV[1], used)
"""
_OFFER = f"""
if redis.call('ZSCORE', KEYS[1], ARGV[1]) then return end
{_ADD}
redis.call('ZADD', KEYS[1], used, ARGV[1])
"""
# Further KEYS: every lane of the account.
_CHARGE = f"""
{_ADD}
local waiting = 0
for i = 3, #KEYS do
    redis.call('ZADD', KEYS[i], 'XX', used, ARGV[1])
    waiting = waiting + redis.call('ZCARD', KEYS[i])
end
if waiting == 0 then redis.call('HSET', KEYS[2], '', used) end
"""
# KEYS: each lane and then its account. ARGV: "lane tenant" for each ticket to pass over.
_TAKE = """
local passing, best = {}, nil
for _, ticket in ipairs(ARGV) do passing[ticket] = true end
for i = 1, #KEYS, 2 do
    local lane, account = KEYS[i], KEYS[i + 1]
    if not best or best.account == account then
        local front = redis.call('ZRANGE', lane, 0, #ARGV, 'WITHSCORES')
        for j = 1, #front, 2 do
            local tenant, used = front[j], tonumber(front[j + 1])
            if not passing[lane .. ' ' .. tenant] and (not best or used < best.used) then
                best = {lane = lane, account = account, tenant = tenant, used = used}
            end
        end
    end
end
if not best then return nil end
redis.call('ZREM', best.lane, best.tenant)
local clock = tonumber(redis.call('HGET', best.account, '') or 0)
redis.call('HSET', best.account, '', math.max(clock, best.used))
return {best.lane, best.tenant}
"""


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
        # The number is the layout's, so that what an earlier release left there is not misread.
        self._prefix = f"ciphermill:2:{{{installation}}}:"
        self._offer, self._take, self._charge = map(
            self._redis.register_script, (_OFFER, _TAKE, _CHARGE)
        )
        self._channel = f"{self._prefix}news"
        self._down = False

    async def offer(self, tickets: Iterable[Ticket]) -> None:
        with self._best_effort():
            for ticket in tickets:
                await self._offer(self._keys(ticket.lane), [ticket.tenant, 0])

    async def take(
        self, lanes: Sequence[str], timeout: float, passing: Collection[Ticket] = ()
    ) -> Ticket | None:
        with self._best_effort():
            keys = [key for lane in lanes for key in self._keys(lane)]
            passed = [f"{self._prefix}{lane} {tenant}" for lane, tenant in passing]
            popped = await self._take(keys, passed)
            if not popped and passing:  # a blocking pop cannot pass over any
                await self._pause(min(timeout, _POLL_S))
            elif not popped:
                popped = await self._redis.bzpopmin(keys[::2], timeout)
            if not popped:
                return None
            key, tenant = map(str, popped[:2])
            return Ticket(key.removeprefix(self._prefix), tenant)
        await asyncio.sleep(_RECONNECT_S)
        return None

    async def charge(self, ticket: Ticket, seconds: float) -> None:
        alike = [self._prefix + x for x in LANES if lane_length(x) == lane_length(ticket.lane)]
        with self._best_effort():
            await self._charge([*self._keys(ticket.lane), *alike], [ticket.tenant, seconds])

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

    def _keys(self, lane: str) -> list[str]:
        return [self._prefix + lane, f"{self._prefix}used:{lane_length(lane)}"]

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
