"""`ciphermill doctor`."""

import os
import platform

from rich.console import Console

from ciphermill import CiphermillError, Client, __version__
from ciphermill._cli.options import ApiKey, AsJson, Url
from ciphermill._cli.output import show


def doctor(url: Url = None, api_key: ApiKey = None, as_json: AsJson = False) -> None:
    """Try each backend on known answers, say how to get the rest, and look for the service."""
    from ciphermill_core.backends.names import BACKENDS
    from ciphermill_core.evaluator.backends import Backends

    with Console(stderr=True).status("Trying the backends; the simulator is built the first time"):
        states = Backends(BACKENDS, BACKENDS, os.cpu_count() or 1).states
    with Client(url, api_key=api_key, timeout=5, retries=0) as client:
        try:
            offered = [backend.name for backend in client.backends() if backend.available]
            finding = f"{client.url} offers {', '.join(offered) or 'no backend: start a worker'}"
        except CiphermillError as error:
            offered, finding = None, str(error)

    report = {
        "version": __version__,
        "python": platform.python_version(),
        "machine": platform.machine(),
        "backends": [{"name": name, **state.model_dump()} for name, state in states.items()],
        "service": {"url": client.url, "backends": offered, "detail": finding},
    }
    show(
        as_json,
        report,
        f"ciphermill {__version__} on Python {report['python']}, {report['machine']}",
        *(
            f"{name:9} {'works' if s.available else 'missing':8} {s.reason or s.description}"
            for name, s in states.items()
        ),
        f"{'service':9} {'missing' if offered is None else 'works':8} {finding}",
    )
