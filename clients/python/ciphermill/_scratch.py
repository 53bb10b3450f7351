"""Jobs whose operands and results pass through the service without staying there."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from ciphermill import _jobs, _objects, _sources
from ciphermill._errors import CiphermillError
from ciphermill._flows import Flow, T
from ciphermill._models import Job, StoredObject
from ciphermill._sources import Source
from ciphermill._transport import Link
from ciphermill_core.buffers import Buffer

# If the caller dies before it can clean up, its operands expire by themselves.
_EXPIRES_IN_S = 24 * 3600


class Scratch:
    """The objects that one call has made, to be deleted when it ends."""

    def __init__(self, link: Link, expires_in: float | None = _EXPIRES_IN_S) -> None:
        self._link, self._expires_in = link, expires_in
        self.ids: list[str] = []

    def upload(
        self, operands: Sequence[Source | Buffer | StoredObject], kind: str | None
    ) -> Flow[list[str]]:
        """The operands' ids. Those not stored already go up in one request."""
        known = [_sources.stored_id(operand) for operand in operands]
        local = [
            operand
            for operand, object_id in zip(operands, known, strict=True)
            if object_id is None and not isinstance(operand, StoredObject)
        ]
        stored = yield from _objects.upload_many(
            self._link, local, kind=kind, expires_in=self._expires_in
        )
        self.ids += [item.id for item in stored]
        fresh = iter(stored)
        return [object_id or next(fresh).id for object_id in known]

    def results(self, job: Job) -> Flow[list[bytes]]:
        """Download a job's outputs. If that fails, they stay on the service."""
        contents = yield from _objects.download_many(self._link, job.outputs)
        self.ids += job.outputs
        return contents

    def run(self, request: _jobs.Request) -> Flow[list[bytes]]:
        """Run a job and download its outputs."""
        return (yield from self.results((yield from _jobs.run(self._link, request))))


def with_scratch(link: Link, body: Callable[[Scratch], Flow[T]]) -> Flow[T]:
    scratch = Scratch(link)
    try:
        result = yield from body(scratch)
    except CiphermillError:
        yield from _clean_up(link, scratch)
        raise
    yield from _clean_up(link, scratch)
    return result


def key_id(link: Link, key: Source | Buffer | StoredObject, kind: str) -> Flow[str]:
    """The id of a key, which stays on the service for later jobs."""
    if isinstance(key, StoredObject):
        return key.id
    return _sources.stored_id(key) or (yield from _objects.upload_once(link, key, kind=kind)).id


def _clean_up(link: Link, scratch: Scratch) -> Flow[None]:
    # Failing to tidy up must not cost the caller a result, or hide the error that came first.
    with suppress(CiphermillError):
        yield from _objects.delete(link, *scratch.ids)
