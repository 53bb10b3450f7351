"""The child's entry point. It lives until its standard input closes."""

import gc
import mmap
import os
import select
import signal
import sys
import threading
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ciphermill_core import allocator
from ciphermill_core.control import Control
from ciphermill_service import logs
from ciphermill_service.compute.messages import Order, Reply, Setup
from ciphermill_service.compute.runner import Runner
from ciphermill_service.compute.waiting import Orders

_BEAT_MS = 500


def _beat(count: NDArray[np.uint32]) -> None:
    """Show the worker that this process is not frozen, and exit as soon as the worker is gone."""
    hang_up = select.poll()
    hang_up.register(sys.stdin, select.POLLHUP)
    while not hang_up.poll(_BEAT_MS):
        count += 1
    os._exit(0)


def _take_stdout() -> BinaryIO:
    """Keep the pipe for replies, and send whatever a library prints to the log instead."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return replies


def _serve() -> None:
    allocator.keep_freed_memory()
    # A supervisor may signal every process at once; the worker decides when this one stops.
    signal.signal(signal.SIGTERM, lambda *_: None)
    replies = _take_stdout()
    orders = Orders(sys.stdin.buffer)
    setup = Setup.model_validate_json(orders.next_line() or os._exit(0))
    logs.configure(setup.log_level)
    words = np.frombuffer(mmap.mmap(setup.control_fd, 0), np.uint32)
    threading.Thread(target=_beat, args=(words[Control.WORDS :],), daemon=True).start()
    runner = Runner(setup, Control(words[: Control.WORDS]))
    gc.freeze()
    reply, told = Reply(outcome="done"), None
    while True:
        if runner.backends.states != told:
            reply.backends = told = dict(runner.backends.states)
        replies.write(reply.model_dump_json().encode() + b"\n")
        replies.flush()
        reply = runner.carry_out(Order.model_validate_json(orders.next_line() or os._exit(0)))


def main() -> None:
    try:
        _serve()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)  # an orderly exit would wait for the threads that load and write
