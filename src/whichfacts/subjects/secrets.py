"""Keeping keys out of logs. Some servers quote a key back in their error messages."""

import json
import os
import re

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript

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
        if isinstance(event, ModelEvent) and event.error:
            event.error = redact(event.error)
            event.traceback = event.traceback and redact(event.traceback)
            event.traceback_ansi = None  # colour codes may split a key
            if event.call and event.call.response:
                event.call.response = json.loads(redact(json.dumps(event.call.response)))
