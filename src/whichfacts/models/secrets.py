"""Keeping keys out of logs. Some servers quote a key back in their error messages."""

import json
import logging
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import GenerateConfig, Model, ModelOutput

from whichfacts.models.inspect_internals import REDACTED, is_credential_name, redact_url

REFUSALS = ("model_length", "content_filter")
"""The stop reasons of an output whose text is the provider's, not the model's."""

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_SHORTEST_SECRET = 8  # a placeholder such as "x" or "EMPTY" would match ordinary words
_GIVEN = "whichfacts_model_args"

_hidden: set[str] = set()


def hide(secret: str) -> None:
    """Have `redact` remove `secret` from now on, also without its scheme, such as `Bearer`."""
    for form in (secret, secret.rpartition(" ")[2]):
        if len(form) >= _SHORTEST_SECRET:
            _hidden.update((form, json.dumps(form)[1:-1], repr(form)[1:-1]))


def without_secrets(settings: Any, *, secret: bool = False) -> Any:
    """A model's settings as they may be shown. What is taken out is hidden from now on.

    Any header may hold a key, whatever its name.
    """
    if isinstance(settings, Mapping):
        return {
            name: without_secrets(value, secret=secret or _holds_keys(str(name)))
            for name, value in settings.items()
        }
    if isinstance(settings, list):
        return [without_secrets(value, secret=secret) for value in settings]
    if not isinstance(settings, str):
        return settings
    if secret:
        hide(settings)
        return REDACTED
    if not settings.startswith(("http://", "https://")):
        return settings
    address, shown = urlsplit(settings), redact_url(settings)
    for part in (address.username, address.password, *dict(parse_qsl(address.query)).values()):
        if part and part not in shown:
            hide(part)
    return shown


def _holds_keys(name: str) -> bool:
    return name.endswith("headers") or is_credential_name(name)


def send_privately(model: Model, headers: Mapping[str, str]) -> None:
    """Add `headers` to each request of `model`, but not to its config, which Inspect logs."""
    if "generate" in vars(model.api):
        return
    without_secrets(headers, secret=True)
    generate = model.api.generate

    async def with_headers(input: Any, tools: Any, tool_choice: Any, config: GenerateConfig) -> Any:
        own = {"extra_headers": {**headers, **(config.extra_headers or {})}}
        return await generate(input, tools, tool_choice, config.model_copy(update=own))

    vars(model.api)["generate"] = with_headers


def mask_header_arguments(model: Model) -> None:
    """Take a client's `default_headers` out of what Inspect logs. The client has them already."""
    given = vars(model)[_GIVEN] = model.model_args
    masked = without_secrets({name: given[name] for name in given if name.endswith("headers")})
    model.model_args = given | masked


def given_arguments(model: Model) -> Mapping[str, Any]:
    """A model's arguments as they were before `mask_header_arguments`."""
    return dict(vars(model).get(_GIVEN, model.model_args))


def redact(text: str) -> str:
    """`text` without what was hidden, or any environment variable that is named like a key."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    for secret in sorted(_hidden, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


def redact_transcript() -> None:
    """Redact what Inspect has recorded of the current sample's headers and failed calls."""
    for event in transcript().events:
        if not isinstance(event, ModelEvent):
            continue
        if _hidden and event.call:
            request = event.call.request
            for name in ("extra_headers", "generation_config"):  # the second has Gemini's
                if name in request:
                    request[name] = json.loads(redact(json.dumps(request[name])))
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
