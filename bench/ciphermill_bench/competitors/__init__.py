"""Other libraries, each doing the same work at its fastest."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

from ciphermill_bench.context import Bench
from ciphermill_core.errors import UnavailableError


def require(bench: Bench, name: str, module: str, distribution: str) -> Any:
    """A competitor's Python module. Its version goes on record."""
    try:
        found = import_module(module)
    except ImportError as error:
        raise UnavailableError(f"pip install {distribution}") from error
    bench.versions[name] = f"{distribution} {version(distribution)}"
    return found
