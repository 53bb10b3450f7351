"""Runs one workload's program in a process of its own, timed by its own clock.

Its arguments are the workload, the function that makes the program, and for ours `Local` or
`Client`, which finds its service through the environment. It answers as driver.py describes. Its
work `cold` is timed by the processor's clock, and `size` gives our last reply's bytes.
"""

import sys
import time
import warnings
from importlib import import_module
from typing import Any

import numpy as np

import ciphermill
from ciphermill_bench.workloads.program import Program, Workload


def serve(workload: Workload, program: Program) -> None:
    """Every run has a new question, newly encrypted, so that no cache has seen it."""
    rng, question = np.random.default_rng(1), None
    reply: Any = None
    print("ready", flush=True)
    for line in sys.stdin:
        request, _, work = line.strip().partition(" ")
        if request == "check":
            print(str(workload.is_right(question, program.decrypt(reply))).lower(), flush=True)
        elif request == "size":
            print(sum(map(len, reply.chunks)), flush=True)
        else:
            clock = time.process_time if work == "cold" else time.perf_counter
            question = workload.draw(rng)
            encrypted, start = program.encrypt(question), clock()
            reply = program.compute(encrypted)
            print(clock() - start, flush=True)


def main(name: str, maker: str, where: str = "") -> None:
    # The network's small scale earns this warning in every call, and answers are checked anyway.
    warnings.filterwarnings("ignore", ".* is imprecise", ciphermill.CiphermillWarning)
    module = import_module(f"{__package__}.{name}")
    make = getattr(module, maker)
    if where == "Local":
        program = make(ciphermill.Local(threads=1))
    else:
        program = make(ciphermill.Client(progress=False)) if where == "Client" else make()
    serve(module.WORKLOAD, program)


if __name__ == "__main__":
    main(*sys.argv[1:])
