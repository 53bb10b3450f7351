"""What can go wrong below the service, sorted by who has to act on it."""


class BadInputError(ValueError):
    """The caller's data is wrong, so no backend and no retry will help.

    `code` is a stable kebab-case name for the cause, and becomes the problem document's type.
    Whoever knows which object, or which field of a request, is at fault fills those in.
    """

    object_id: str | None = None
    field: str | None = None

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


class TooLargeError(BadInputError):
    """The input is past a stated limit."""


class UnavailableError(Exception):
    """A backend cannot start on this machine. The message says how to get it."""


class UnsupportedError(Exception):
    """A working backend does not take this operation or these parameters."""


class BackendFaultError(Exception):
    """A backend hung, reported an error, or gave a result that failed its check."""


class CancelledError(Exception):
    """The work stopped because its `Control` was cancelled."""


class StorageError(Exception):
    """An input could not be read or an output written. Another backend would do no better."""
