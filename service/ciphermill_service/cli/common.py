"""What the service's commands share."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from pydantic import ValidationError

from ciphermill import CiphermillError
from ciphermill._cli.options import flag

if TYPE_CHECKING:
    from ciphermill_service.settings import Settings

T = TypeVar("T")

PANEL = "Running the service"

DataDir: TypeAlias = Annotated[
    Path | None,
    flag("data-dir", "Holds the embedded ledger and objects.", show_default="ciphermill-data"),
]
LedgerUrl: TypeAlias = Annotated[
    str | None, flag("ledger-url", "postgresql://…, instead of SQLite.")
]
StoreUrl: TypeAlias = Annotated[str | None, flag("store-url", "s3://bucket or file:///folder.")]
QueueUrl: TypeAlias = Annotated[str | None, flag("queue-url", "redis://…, for separate workers.")]


def run(command: Callable[["Settings"], Coroutine[Any, Any, T]], **flags: Any) -> T:
    """Run a command under the settings that the flags and the environment give."""
    import uvloop

    from ciphermill_service import logs
    from ciphermill_service.problems import ProblemError
    from ciphermill_service.settings import Settings, StartupError

    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        detail = f"CIPHERMILL_{str(first['loc'][0]).upper()}: {first['msg']}"
        raise CiphermillError("invalid-setting", detail) from None
    logs.configure(settings.log_level)
    try:
        return uvloop.run(command(settings))
    except StartupError as error:
        raise CiphermillError("cannot-start", str(error)) from error
    except ProblemError as error:
        raise CiphermillError(error.problem.code, error.problem.detail) from error
