"""The environment of the processes that a benchmark starts."""

import os

# These choose what does the arithmetic. The other settings name an operator's data and secrets.
_KEPT = ("CIPHERMILL_SIMD",)


def isolated_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT or not name.upper().startswith("CIPHERMILL_")
    }
