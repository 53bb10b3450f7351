"""A contender in a process of its own, which keeps its own time.

The process prints one line when it is ready. Then it answers each line `run` with the seconds that
the work took, and each line `check` with `true` if the last result is right. One that has
other works takes their names after those words.
"""

import subprocess
from collections.abc import Mapping, Sequence

from ciphermill_bench.contenders import Contender, Sample
from ciphermill_bench.context import Bench


class Driver:
    def __init__(
        self, bench: Bench, name: str, command: Sequence[object], environment: Mapping[str, str]
    ) -> None:
        self._name = name
        self._process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )
        bench.cleanup.enter_context(self._process)
        bench.cleanup.callback(self._process.kill)
        self.greeting = self._answer()

    def contender(self, note: str, work: str = "") -> Contender:
        return Contender(
            self._name,
            lambda: Sample(seconds=float(self.ask(f"run {work}"))),
            lambda _: self.ask(f"check {work}") == "true",
            note=note,
        )

    def stop(self) -> None:
        """End the process before its case does."""
        self._process.kill()
        self._process.wait()

    def ask(self, request: str) -> str:
        print(request.strip(), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> str:
        assert self._process.stdout
        if answer := self._process.stdout.readline().strip():
            return str(answer)
        raise RuntimeError(f"{self._name}'s driver exited with status {self._process.wait()}")
