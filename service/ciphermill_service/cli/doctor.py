"""`ciphermill doctor`."""

import json
import os
import platform
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from ciphermill import CiphermillError, Client, __version__
from ciphermill._cli.options import ApiKey, AsJson, Url
from ciphermill._cli.output import show

if TYPE_CHECKING:
    from ciphermill_core.evaluator.backends import Backends

_PACKAGES = ("gmpy2", "numpy", "pydantic", "pynq", "pynqmetadata")

ReportPath = Annotated[
    Path | None,
    typer.Option(
        "--report",
        help="Also run the main jobs on the overlay, and write a JSON report to send with a "
        "question. It holds no key, address or host name.",
        dir_okay=False,
    ),
]


def doctor(
    url: Url = None, api_key: ApiKey = None, as_json: AsJson = False, path: ReportPath = None
) -> None:
    """Try each backend on known answers, say how to get the rest, and look for the service."""
    from ciphermill_core.backends.names import BACKENDS
    from ciphermill_core.evaluator.backends import Backends

    # Opened first, so that a wrong path is refused before the long work, but not emptied yet.
    with (
        path.open("a") if path else nullcontext(),
        Console(stderr=True).status("Trying the backends; the simulator is built the first time"),
    ):
        backends = Backends(BACKENDS, BACKENDS, os.cpu_count() or 1)
        report: dict[str, Any] = {
            "version": __version__,
            "python": platform.python_version(),
            "machine": platform.machine(),
            "backends": [{"name": n, **state.model_dump()} for n, state in backends.states.items()],
        }
        if path:
            report |= {"format": 1, "system": _system(), "overlay": _overlay(backends)}
            path.write_text(json.dumps(report, indent=2) + "\n")

    service = _service(url, api_key)
    show(
        as_json,
        {**report, "service": service},
        f"ciphermill {__version__} on Python {report['python']}, {report['machine']}",
        *(
            _line(name, state.available, state.reason or state.description)
            for name, state in backends.states.items()
        ),
        _line("service", service["backends"] is not None, service["detail"]),
        *_cycle_lines(report.get("overlay")),
        *([f"The report is in {path}."] if path else []),
    )


def _line(name: str, works: bool, detail: str | None) -> str:
    return f"{name:9} {'works' if works else 'missing':8} {detail}"


def _service(url: str | None, api_key: str | None) -> dict[str, Any]:
    with Client(url, api_key=api_key, timeout=5, retries=0) as client:
        try:
            offered = [backend.name for backend in client.backends() if backend.available]
            finding = f"{client.url} offers {', '.join(offered) or 'no backend: start a worker'}"
        except CiphermillError as error:
            offered, finding = None, str(error)
    return {"url": client.url, "backends": offered, "detail": finding}


def _system() -> dict[str, Any]:
    import psutil

    found: dict[str, Any] = {
        "platform": platform.platform(),
        "processors": os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "packages": {},
    }
    with suppress(OSError):
        found["distribution"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    with suppress(OSError):
        found["board"] = Path("/proc/device-tree/model").read_text().rstrip("\0")
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found["packages"][name] = metadata.version(name)
    return found


def _overlay(backends: "Backends") -> dict[str, Any] | None:
    """None without a working overlay. The backend's `reason` then has each clock that was tried."""
    from ciphermill_overlay import report
    from ciphermill_overlay.backend import FpgaBackend

    backend = backends.get("fpga") if backends.states["fpga"].available else None
    return report.describe(backend) if isinstance(backend, FpgaBackend) else None


def _cycle_lines(overlay: dict[str, Any] | None) -> Iterator[str]:
    for name, found in (overlay["cycles"] if overlay else {}).items():
        kinds = [kind for kind in ("measured", "simulated", "modelled") if found[kind]]
        cycles = "cycles " + ", ".join(f"{kind} {found[kind]:,}" for kind in kinds)
        yield f"{name}: {found['failure'] or cycles}"
