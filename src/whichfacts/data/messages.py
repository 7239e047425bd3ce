"""Chat messages, as model APIs, frameworks and tracers spell them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from whichfacts.core.chat import role_named
from whichfacts.core.errors import InputError
from whichfacts.core.items import text, verbatim
from whichfacts.core.prompts import Turn
from whichfacts.data.graphs.edges import key_of
from whichfacts.data.table import parsed

MESSAGES = ("messages", "input_messages", "conversation", "conversations", "chat", "contents")

_SYSTEM = ("system", "instructions", "system_instruction")
OF_A_REQUEST = (*MESSAGES, "input", *_SYSTEM)
_CONTENT = ("content", "contents", "parts", "blocks", "text", "value", "output", "message")
_WRAPPERS = (
    "message",
    "message_content",
    "kwargs",
    "data",
    "document",
    "node",
    "payload",
    "_source",
)
_RESULTS = ("tool_result", "tool_call_response")
_UNSENT = ("tool_use", "tool_call", "function_call", "thinking", "redacted_thinking", "reasoning")
_REPLY = ["choices", "generations", "candidates", "answer", "response", "output_text", "output"]
_REPLY += ["result", "message", "content", "text"]


@dataclass(frozen=True)
class Conversation:
    """A recorded request.

    Attributes:
        earlier: The turns before the user's last, and any instructions after it.
        said: The user's last turn.
        results: What tools returned after that.
    """

    earlier: list[Turn]
    said: str
    results: list[str]
    reply: str = ""

    @property
    def turns(self) -> list[Turn]:
        """What is sent. No tool is replayed, so what one returned joins the user's turn."""
        turns: list[Turn] = []
        for role, words in [*self.earlier, Turn("user", "\n\n".join([self.said, *self.results]))]:
            if role == "tool" and turns and turns[-1].role == "user":
                words = f"{turns.pop().text}\n\n{words}"
            turns.append(Turn("user" if role == "tool" else role, words))
        return turns


def is_conversation(value: Any) -> bool:
    """Whether `value` is chat messages, or a request that holds some, with one of the user."""
    return any(role == "user" for role, _ in _listed(value))


def conversation(value: Any) -> Conversation:
    """The messages in `value`."""
    recorded = [Turn(role, _text_of(content)) for role, content in _listed(value)]
    recorded = [turn for turn in recorded if turn.text.strip()]
    reply = recorded.pop().text if recorded and recorded[-1].role == "assistant" else ""
    last = max((at for at, turn in enumerate(recorded) if turn.role == "user"), default=None)
    if last is None:
        raise InputError(
            'the messages have no text of the user. Write them as [{"role": "user", "content": '
            '"..."}], or name them with --field messages=PATH.'
        )
    results = [turn.text for turn in recorded[last:] if turn.role == "tool"]
    instructions = [turn for turn in recorded[last:] if turn.role == "system"]
    return Conversation(recorded[:last] + instructions, recorded[last].text, results, text(reply))


def reply_in(value: Any) -> str:
    """The text of a reply, which may lie in an API's response or end a list of messages."""
    if isinstance(value, str):
        return text(value)
    if listed := _listed(value):
        role, content = listed[-1]
        return _text_of(content).strip() if role == "assistant" else ""
    if isinstance(value, Mapping) and (key := key_of(value, _REPLY)):
        return reply_in(value[key])
    if isinstance(value, list) and value and isinstance(value[0], list | Mapping):
        return reply_in(value[0])
    return text(value)


def unwrapped(record: Mapping[str, Any]) -> dict[str, Any]:
    """`record` with what a wrapper holds, as `{"kwargs": {...}}` or `{"message.role": ...}` do."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        outer, _, inner = str(key).partition(".")
        if outer in _WRAPPERS and inner:
            flat[inner] = value
        elif outer in _WRAPPERS and isinstance(value, Mapping):
            flat |= value
        else:
            flat.setdefault(key, value)
    return flat


def role_of(message: Mapping[str, Any]) -> str:
    """`system`, `user`, `assistant` or `tool`; empty for what is no message."""
    flat = unwrapped(message)
    path = message.get("id")  # LangChain writes the path of the message's class
    names = [flat.get(key) for key in ("role", "from", "speaker", "type")]
    names += path[-1:] if isinstance(path, list) else []
    return role_named(names)


def _listed(value: Any) -> list[tuple[str, Any]]:
    """The role and the content of each message; nothing unless all entries are messages."""
    value = parsed(value)
    if isinstance(value, Mapping) and not role_of(value):
        rest = _listed(value.get(key_of(value, [*MESSAGES, "input"]) or ""))
        system = key_of(value, _SYSTEM)
        if not (rest and system):
            return rest
        parts = parsed(value[system])  # a tracer may have written them as JSON
        is_in_parts = isinstance(parts, list) and _are_parts(parts)
        return [("system", parts if is_in_parts else value[system]), *rest]
    entries = value if isinstance(value, list | tuple) else [value]
    listed = [_message(entry) for entry in entries if entry]
    if all(role for role, _ in listed):
        return listed
    is_batch = len(entries) == 1 and isinstance(entries[0], list)
    return _listed(entries[0]) if is_batch else []


def _message(entry: Any) -> tuple[str, Any]:
    if isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str):
        entry = {"role": entry[0], "content": entry[1]}
    if not isinstance(entry, Mapping):
        return "", None
    flat = unwrapped(entry)
    role, content = role_of(entry), flat.get(key_of(flat, _CONTENT) or "")
    parts = content if isinstance(content, list) else []
    if any(isinstance(part, Mapping) and part.get("type") in _RESULTS for part in parts):
        return "tool", content
    if role == "tool" and not isinstance(content, str | None) and not _are_parts(parts):
        return role, json.dumps(content, ensure_ascii=False, default=str)  # a tracer parsed it
    return role, content


def _are_parts(entries: Sequence[Any]) -> bool:
    return any(isinstance(e, Mapping) and unwrapped(e).get("type") == "text" for e in entries)


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return verbatim(content)
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(_text_of, content)))
    if not isinstance(content, Mapping):
        return text(content)
    part = unwrapped(content)
    if part.get("type") in _UNSENT or key_of(part, _UNSENT):
        return ""
    if part.get("type") in _RESULTS:
        result = part.get(key_of(part, ["content", "response", "result"]) or "")
        return _text_of(_message(["tool", result])[1])
    key = key_of(part, ["text", "content", "parts"])
    if "text" in part.get("type", "text") and (key or "text" in part or "content" in part):
        return _text_of(part.get(key or ""))
    raise InputError(
        f"a message has a part that is no text: {part.get('type') or ', '.join(part)}. Only "
        "text can be sent again."
    )
