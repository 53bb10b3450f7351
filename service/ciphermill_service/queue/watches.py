"""Lets requests sleep until jobs change."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class Watch:
    """The news of some jobs."""

    def __init__(self) -> None:
        self._news: dict[str, bool] = {}
        self._wake = asyncio.Event()

    async def news(self, timeout: float) -> dict[str, bool]:
        """The jobs that have changed since the last call, each with whether it has ended."""
        if not self._news:
            timer = asyncio.get_running_loop().call_later(timeout, self._wake.set)
            try:
                await self._wake.wait()
            finally:
                timer.cancel()
        self._wake.clear()
        news, self._news = self._news, {}
        return news

    def tell(self, job_id: str, ended: bool) -> None:
        self._news[job_id] = ended or self._news.get(job_id, False)
        self._wake.set()


class Watches:
    """Every watch in this process, by job."""

    def __init__(self) -> None:
        self._by_job: dict[str, set[Watch]] = {}
        self.closed = False

    @contextmanager
    def watch(self, job_ids: Sequence[str]) -> Iterator[Watch]:
        watch = Watch()
        for job_id in job_ids:
            self._by_job.setdefault(job_id, set()).add(watch)
        try:
            yield watch
        finally:
            for job_id in job_ids:
                self._by_job[job_id].remove(watch)
                if not self._by_job[job_id]:
                    del self._by_job[job_id]

    def tell(self, job_ids: Iterable[str], ended: bool) -> None:
        for job_id in job_ids:
            for watch in self._by_job.get(job_id, ()):
                watch.tell(job_id, ended)

    def close(self) -> None:
        """Wake everyone, who then sees `closed` and stops waiting."""
        self.closed = True
        self.tell(self._by_job, ended=False)
