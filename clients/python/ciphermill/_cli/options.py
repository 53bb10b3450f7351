"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from ciphermill._transport import DEFAULT_URL


def flag(name: str, description: str, **settings: Any) -> Any:
    """`--name`, which is also the variable `CIPHERMILL_NAME`."""
    variable = f"CIPHERMILL_{name.upper().replace('-', '_')}"
    return typer.Option(
        f"--{name}", help=description, envvar=variable, show_envvar=False, **settings
    )


Url: TypeAlias = Annotated[str | None, flag("url", "The service.", show_default=DEFAULT_URL)]
ApiKey: TypeAlias = Annotated[str | None, flag("api-key", "Needed once the service has keys.")]
AsJson: TypeAlias = Annotated[bool, flag("json", "Print JSON, errors included.")]
Backend: TypeAlias = Annotated[str, flag("backend", "auto, fpga, fpga-sim, native or gmpy2.")]
Profile: TypeAlias = Annotated[str | None, flag("profile", "For fpga-sim, such as wide16.")]
InProcess: TypeAlias = Annotated[bool, flag("local", "Compute here, with no service. Needs --out.")]
KeysFolder: TypeAlias = Annotated[Path, flag("keys", "A folder that `keygen` wrote.")]
Out: TypeAlias = Annotated[
    Path | None,
    flag("out", "A file for one result, or a folder for any number. Else they stay stored."),
]
Limit: TypeAlias = Annotated[int, flag("limit", "List at most this many.", min=1)]
