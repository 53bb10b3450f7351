"""Tells workers whose turn it is, and API processes which jobs have changed.

The ledger holds the jobs. The queue holds only tickets, at most one for each tenant in each lane,
and the time that each tenant has lately used. If it is lost, the tickets are made again from the
ledger, and the tenants start level.
"""

from ciphermill_service.queue.interface import Queue
from ciphermill_service.queue.local import LocalQueue


def open_queue(url: str | None, installation: str) -> Queue:
    if url is None:
        return LocalQueue()
    from ciphermill_service.queue.redis import RedisQueue

    return RedisQueue(url, installation)
