"""Freed ciphertexts are reused, by any thread, and a waiting child gives memory back."""

import subprocess
import sys
import time

import psutil

PROGRAM = """
import resource
from concurrent.futures import ThreadPoolExecutor
from ciphermill_core import allocator

def batch():
    return len([bytearray(b"x") * (1 << 19) for _ in range(64)])

allocator.keep_freed_memory()
batch()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
ThreadPoolExecutor(1).submit(batch).result()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""

# A job that leaves 64 MiB of scratch, and as much again freed in the middle of malloc's heap.
CHILD = """
import sys
import numpy as np
from ciphermill_core import allocator
from ciphermill_core.backends.native import NativeBackend
from ciphermill_core.control import Control
from ciphermill_service.compute.waiting import Orders

allocator.keep_freed_memory()
backend, orders, one = NativeBackend(), Orders(sys.stdin.buffer, 0.05), np.ones((1, 1), np.uint64)
print(flush=True)
while orders.next_line():
    backend.ring_product(one, one, 1 << 20, 2**61 - 1, Control())
    kept = [bytearray(b"x") * (1 << 19) for _ in range(128)][-1]
    print(flush=True)
    sys.stdin.buffer.readline()
"""


def test_a_second_batch_on_another_thread_takes_no_fresh_pages():
    """It fills 8,192 pages."""
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM])) < 500


def test_a_child_gives_memory_back_while_it_waits_and_then_works_again():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", CHILD], **pipes) as child:

        def mebibytes():
            return psutil.Process(child.pid).memory_info().rss >> 20

        assert child.stdout.readline()
        start = mebibytes()
        for _ in range(2):
            child.stdin.write(b"a job\n")
            assert child.stdout.readline()
            assert mebibytes() > start + 100
            child.stdin.write(b"wait for the next\n")
            deadline = time.monotonic() + 30
            while mebibytes() > start + 20 and time.monotonic() < deadline:
                time.sleep(0.02)
            assert mebibytes() <= start + 20
