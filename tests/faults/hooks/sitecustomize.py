"""Loaded from PYTHONPATH by the service's processes, so that a test can time its faults.

`fv.multiply` waits while the file FAULTS_HOLD exists, and two operands of `int.multiply` crash
whatever runs them.
"""

import os
import signal
import time
from pathlib import Path

from ciphermill_core.evaluator.operations.fv_multiply import FvMultiply
from ciphermill_core.evaluator.operations.int_multiply import IntMultiply


def run_once_released(self, request, run, original=FvMultiply.run):
    while Path(os.environ["FAULTS_HOLD"]).exists():
        time.sleep(0.05)
    return original(self, request, run)


def run_or_crash(self, request, run, original=IntMultiply.run):
    operand = run.inputs.load(request.a, bytes)
    if operand == b"crash the worker":
        os.kill(os.getppid(), signal.SIGKILL)
    if operand in (b"crash the worker", b"crash the child"):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(self, request, run)


FvMultiply.run = run_once_released
IntMultiply.run = run_or_crash
