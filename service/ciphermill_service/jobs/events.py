"""Changes to jobs as server-sent events."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

from fastapi.responses import StreamingResponse

from ciphermill_service.jobs.schemas import Job
from ciphermill_service.ledger.database import LedgerUnavailableError

MEDIA_TYPE = "text/event-stream"
#: OpenAPI tools check each event of a stream against this.
SCHEMA = {
    "schema": {
        "type": "object",
        "properties": {"event": {"enum": ["job", "end"]}, "data": {"type": "string"}},
    }
}
_KEEP_ALIVE_S = 10


def event_stream(updates: AsyncGenerator[list[Job], None]) -> StreamingResponse:
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return StreamingResponse(_events(updates), headers=headers, media_type=MEDIA_TYPE)


async def _events(updates: AsyncGenerator[list[Job], None]) -> AsyncIterator[str]:
    """A stream that stops without `end` was cut off, and a new one starts with every job again."""
    ended: dict[str, bool] = {}
    sent_at = time.monotonic()
    with suppress(LedgerUnavailableError):
        async with aclosing(updates):
            async for jobs in updates:
                ended.update((job.id, job.ended) for job in jobs)
                if jobs or time.monotonic() - sent_at > _KEEP_ALIVE_S:
                    events = (f"event: job\ndata: {job.model_dump_json()}\n\n" for job in jobs)
                    yield "".join(events) or ":\n\n"
                    sent_at = time.monotonic()
        if all(ended.values()):
            yield "event: end\ndata: {}\n\n"
