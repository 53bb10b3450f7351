"""`fv.multiply` jobs on a private service, with every operand stored beforehand."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from ciphermill import Job
from ciphermill_bench.contenders import Reading, Sample
from ciphermill_bench.fv_inputs import FvInputs
from ciphermill_bench.stack import Stack
from ciphermill_core.buffers import Words
from ciphermill_core.ring import linear
from ciphermill_core.rlwe import formats

_UPLOAD_FILES = 64
_CHECKED = 8


def operand_files(inputs: FvInputs, pairs: int) -> Iterator[bytes]:
    """The ciphertexts a, a + b, a + 2b and so on: all different, and quick to make."""
    words, step = (operand.words for operand in inputs.pair)
    for _ in range(2 * pairs):
        yield b"".join(formats.save_ciphertext(words, inputs.params))
        words = linear.add(words, step, inputs.params)


def is_last_product(inputs: FvInputs, pairs: int, product: Words) -> bool:
    """Whether this is the product of the last two of `operand_files`."""
    a, b = (operand.values for operand in inputs.pair)
    left = a + (2 * pairs - 2) * b
    return inputs.holds(product, left * (left + b))


class FvJobs:
    """Each run first deletes the outputs of the last of its size, which is not timed."""

    def __init__(self, stack: Stack, inputs: FvInputs, most_pairs: int) -> None:
        self._stack, self._inputs, self._outputs = stack, inputs, dict[int, list[str]]()
        client, params = stack.client, inputs.params
        self._keys = {
            "params": client.upload(b"".join(formats.save_params(params))).id,
            "relin_keys": client.upload(
                b"".join(formats.save_relin_key(inputs.relin_key, params))
            ).id,
        }
        files, self._operands = operand_files(inputs, most_pairs), list[str]()
        while group := list(islice(files, _UPLOAD_FILES)):
            self._operands += [stored.id for stored in client.upload_many(group)]
        client.run(self._request(1))
        stack.wait_until_idle()

    def one(self, pairs: int) -> Sample:
        """One job, from request to ended job, and the part of that which was not `compute_s`."""
        self._stack.client.delete(*self._outputs.pop(pairs, ()))
        with self._stack.caller(self._request(pairs)) as call:
            start = time.perf_counter()
            job = call()
            seconds = time.perf_counter() - start
        self._outputs[pairs] = job.outputs
        compute = _compute_s(job)
        readings = [Reading("compute_s", compute), Reading("past compute_s", seconds - compute)]
        return Sample([job], seconds, readings)

    def many(self, pairs: int, clients: int, each: int) -> Sample:
        """So many clients, each of which sends its next job when its last has ended."""
        self._stack.client.delete(*self._outputs.pop(pairs, ()))

        def client(_: int) -> list[Job]:
            with self._stack.caller(self._request(pairs)) as call:
                return [call() for _ in range(each)]

        spent = self._stack.processor_seconds()
        with ThreadPoolExecutor(clients) as pool:
            start = time.perf_counter()
            jobs = [job for some in pool.map(client, range(clients)) for job in some]
            seconds = time.perf_counter() - start
        spent = self._stack.processor_seconds() - spent
        self._outputs[pairs] = [output for job in jobs for output in job.outputs]
        readings = [
            Reading("throughput", len(jobs) / seconds, "jobs/s"),
            Reading("compute_s", sum(map(_compute_s, jobs)) / len(jobs)),
            Reading("processor time", spent / len(jobs)),
        ]
        return Sample(jobs, seconds / len(jobs), readings)

    def are_right(self, pairs: int, jobs: Sequence[Job]) -> bool:
        """Whether each job has all its outputs, and some, spread over the last job, decrypt."""

        def is_right(count: int) -> bool:
            data = self._stack.client.download(jobs[-1].outputs[count - 1])
            product = formats.load_ciphertext(data, self._inputs.params)
            return is_last_product(self._inputs, count, product)

        counts = range(pairs, 0, -max(1, pairs // _CHECKED))
        return all(len(job.outputs) == pairs for job in jobs) and all(map(is_right, counts))

    def _request(self, pairs: int) -> dict[str, Any]:
        operands = [self._operands[2 * index : 2 * index + 2] for index in range(pairs)]
        return {"op": "fv.multiply", "backend": "native", **self._keys, "pairs": operands}


def _compute_s(job: Job) -> float:
    assert job.metrics
    return job.metrics.compute_s
