"""Runs long work on a thread of its own, so that the caller's can see Ctrl-C."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import gmpy2

from ciphermill._flows import T
from ciphermill._progress import progress_bar
from ciphermill_core.control import Control

_LOOK_S = 0.1


def interruptibly(work: Callable[[], T], control: Control, title: str, progress: bool) -> T:
    """An interrupt cancels the work and is raised at once. The work stops at its next check."""
    thread = ThreadPoolExecutor(1, "ciphermill", initializer=_let_gmpy2_release_the_gil)
    try:
        result = thread.submit(work)
        with progress_bar(title, progress) as show:
            while not wait([result], _LOOK_S).done:
                show(control.progress)
    except BaseException:
        control.cancel()
        raise
    finally:
        thread.shutdown(wait=False)
    return result.result()


def _let_gmpy2_release_the_gil() -> None:
    gmpy2.get_context().allow_release_gil = True  # each thread has a context of its own
