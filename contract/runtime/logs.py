"""The log of the daemon and of the worker: JSON lines, or text on a terminal.

It holds no content and no keys.
"""

import contextvars
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import orjson

from contract.errors import DeckError

current_trace: contextvars.ContextVar[UUID | None] = contextvars.ContextVar("trace", default=None)

_OURS = ("contract", "deck", "ledger", "media", "providers", "worker")
_QUIETED = {
    # The pool reports every refused connection while Postgres restarts.
    "psycopg": logging.ERROR,
    # These write what a caller sent into their messages. The caller gets the error.
    "mcp": logging.CRITICAL,
    "python_multipart": logging.CRITICAL,
}


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    """More fields come from `extra={"fields": ...}`."""
    # A library may quote what it was given: in its arguments, or in the lines after the first.
    is_ours = record.name.partition(".")[0] in _OURS
    message = record.getMessage() if is_ours else str(record.msg).partition("\n")[0]
    entry = {
        "time": datetime.fromtimestamp(record.created, UTC),
        "level": record.levelname,
        "logger": record.name,
        "message": message.encode(errors="replace").decode(),
        "trace_id": current_trace.get(),
        **getattr(record, "fields", {}),
    }
    if record.exc_info and (error := record.exc_info[1]):
        place = "".join(traceback.format_tb(error.__traceback__)).encode(errors="replace").decode()
        known = isinstance(error, DeckError)
        entry["exception"] = str(error) if known else place + type(error).__name__
    return {name: value for name, value in entry.items() if value is not None}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return orjson.dumps(_entry(record), default=str, option=orjson.OPT_UTC_Z).decode()


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        del entry["logger"]
        exception = entry.pop("exception", "")
        head = f"{entry.pop('time').astimezone():%F %T} {entry.pop('level')} {entry.pop('message')}"
        line = " ".join([head, *(f"{name}={value}" for name, value in entry.items())])
        return f"{line}\n{exception}".rstrip()


def configure_logging(package: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Text() if sys.stderr.isatty() else _JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    # The log's format does not use these fields, so collecting them would only slow each request.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    for name, level in (_QUIETED | {package: logging.INFO}).items():
        logging.getLogger(name).setLevel(level)
