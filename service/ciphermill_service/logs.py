"""Logs on standard error: a JSON object a line, or plain text on a terminal."""

import json
import logging
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from datetime import datetime, timezone
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_MOST_LINES = 256
_ENCODER = json.JSONEncoder(default=str)
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    """What the caller passed as `extra`, and the id of the request being served."""
    extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
    fields = {"request_id": request_id.get(), **extra}
    return {name: value for name, value in fields.items() if value is not None}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, timezone.utc)
        line = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return _ENCODER.encode(line)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Values may come from a client, so they are quoted: no escape code reaches the terminal.
        fields = "".join(f" {name}={value!r}" for name, value in _fields(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.message}{fields}"


def log_jobs(log: logging.Logger, message: str, job_ids: Sequence[str], **fields: Any) -> None:
    """A line for each job, or one line for all of a large batch."""
    if len(job_ids) > _MOST_LINES:
        log.info(message, extra={"job_ids": job_ids, **fields})
    else:
        for job_id in job_ids:
            log.info(message, extra={"job_id": job_id, **fields})


def configure(level: str) -> None:
    # No line shows its source, thread or process, and finding them is a third of a line's cost.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFormatter() if sys.stderr.isatty() else _JsonFormatter())
    if sys.stderr.isatty() and level != "debug":  # an open dashboard would fill the screen
        handler.addFilter(lambda record: getattr(record, "status", 400) >= 400)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("ciphermill_service").setLevel(level.upper())
