"""Jobs that are held in flight, so that a fault is sure to strike while they run."""

from pathlib import Path

from tests.support.servers import wait_for

_JOBS = 8


def hooks_environment(folder):
    """The variables that load hooks/sitecustomize.py into a service that lives in `folder`."""
    return {"PYTHONPATH": str(Path(__file__).with_name("hooks")), "FAULTS_HOLD": f"{folder}/hold"}


class Flight:
    """Each worker has a job that cannot finish before `release`, and more jobs wait."""

    def __init__(self, service, work, workers):
        self._hold, self._work, self._workers = service.folder / "hold", work, workers
        self.jobs = []

    def __enter__(self):
        self._hold.touch()
        for _ in range(self._workers):
            self.submit()
            wait_for(lambda: self._work.look(self.jobs[-1])["started_at"], "a job to start")
        while len(self.jobs) < _JOBS:
            self.submit()
        return self

    def __exit__(self, *_):
        self.release()

    def submit(self):
        self.jobs.append(self._work.submit(self._work.product(len(self.jobs))))

    def release(self):
        self._hold.unlink(missing_ok=True)

    def finish(self):
        """Release the jobs, and check that each gives the right product."""
        self.release()
        for number, job in enumerate(self.jobs):
            self._work.check(number, self._work.wait(job))
