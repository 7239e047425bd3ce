"""Keeping keys out of logs. Some servers quote a key back in their error messages."""

import json
import logging
import os
import re

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ModelOutput

REFUSALS = ("model_length", "content_filter")
"""The stop reasons of an output whose text is the provider's, not the model's."""

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_SHORTEST_SECRET = 8  # a placeholder such as "x" or "EMPTY" would match ordinary words


def redact(text: str) -> str:
    """`text` without the value of any environment variable that is named like a key."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    return text


def redact_transcript() -> None:
    """Redact what Inspect has recorded of the current sample's failed calls."""
    for event in transcript().events:
        if not isinstance(event, ModelEvent):
            continue
        # Inspect turns some refusals, such as an overflow, into an output with the server's words.
        refused = event.output.choices and event.output.stop_reason in REFUSALS
        if event.error or refused:
            event.error = event.error and redact(event.error)
            event.traceback = event.traceback and redact(event.traceback)
            event.traceback_ansi = None  # colour codes may split a key
            event.output = ModelOutput.model_validate_json(redact(event.output.model_dump_json()))
            if event.call and event.call.response:
                event.call.response = json.loads(redact(json.dumps(event.call.response)))


def redact_trace() -> None:
    """Redact failures from now on in the trace file that Inspect keeps in the user's folder."""
    for handler in logging.getLogger("inspect_ai").handlers:
        handler.addFilter(_redacted)


def _redacted(record: logging.LogRecord) -> bool:
    if getattr(record, "event", "") not in ("enter", "exit"):  # most records, and never a failure
        record.msg, record.args = redact(record.getMessage()), ()
        for name in vars(record).keys() & {"error", "stacktrace"}:
            setattr(record, name, redact(str(getattr(record, name))))
    return True
