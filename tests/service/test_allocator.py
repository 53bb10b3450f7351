"""Freed ciphertexts are reused, by any thread."""

import subprocess
import sys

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


def test_a_second_batch_on_another_thread_takes_no_fresh_pages():
    """It fills 8,192 pages."""
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM])) < 500
