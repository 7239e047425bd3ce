"""The messages of a running pipeline: which may hold a context, and copies with a shorter one."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from whichfacts.core.items import name_key, with_text

_SPELLINGS = {
    "system": "system developer",
    "user": "user human",
    "assistant": "assistant ai model gpt bot chatbot functioncall reasoning",
    "tool": "tool function functioncalloutput",
}
_ROLES = {name: role for role, names in _SPELLINGS.items() for name in names.split()}
_CONTENT = ("content", "parts", "text")


def role_named(names: Sequence[object]) -> str:
    """`system`, `user`, `assistant` or `tool`, by the first of `names` that spells one."""
    keys = (name_key(getattr(name, "value", name)) for name in names)
    bare = (key.removesuffix("chunk").removesuffix("message") for key in keys)
    return next((_ROLES[key] for key in bare if key in _ROLES), "")


def with_context(messages: Sequence[Any]) -> dict[int, str]:
    """The role of each message that a context is looked for in, by its index.

    Those are the system's, the user's last, and what tools returned after that.
    """
    roles = list(map(_role, messages))
    last = max((at for at, role in enumerate(roles) if role == "user"), default=0)
    return {
        at: role
        for at, role in enumerate(roles)
        if role == "system" or (at >= last and role in ("user", "tool"))
    }


def _role(message: Any) -> str:
    if isinstance(message, list | tuple):
        return role_named(message[:1])
    return role_named([_field(message, name) for name in ("role", "type")])


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _content(holder: Any) -> tuple[str, Any]:
    fields = ((name, _field(holder, name)) for name in _CONTENT)
    return next((own for own in fields if isinstance(own[1], str | list)), ("", ""))


def said_in(message: Any) -> str:
    """The text of a message or of one of its parts. Parts are joined by line breaks."""
    if isinstance(message, str):
        return message
    content = message[1] if isinstance(message, list | tuple) else _content(message)[1]
    return content if isinstance(content, str) else "\n".join(filter(None, map(said_in, content)))


def saying(message: Any, text: str) -> Any:
    """A copy of a message, or of one of its parts, for which `said_in` gives `text`."""
    if isinstance(message, str):
        return text
    is_pair = isinstance(message, list | tuple)
    name, content = ("", message[1]) if is_pair else _content(message)
    shorter = text if isinstance(content, str) else _parts_saying(content, text)
    if is_pair:
        return type(message)([message[0], shorter])
    if isinstance(message, Mapping):
        return {**message, name: shorter}
    if isinstance(shorter, str):
        return with_text(message, shorter, name)
    changed = copy.copy(message)
    object.__setattr__(changed, name, shorter)
    return changed


def _parts_saying(parts: Sequence[Any], text: str) -> list[Any]:
    """Parts at either end that have not changed stay apart. Those between them become one."""
    texts = [(at, said) for at, said in enumerate(map(said_in, parts)) if said]
    while len(texts) > 1 and text.startswith(f"{texts[0][1]}\n"):
        text = text[len(texts.pop(0)[1]) + 1 :]
    while len(texts) > 1 and text.endswith(f"\n{texts[-1][1]}"):
        text = text[: -len(texts.pop()[1]) - 1]
    first, *merged = (at for at, _ in texts)
    return [
        saying(part, text) if at == first else part
        for at, part in enumerate(parts)
        if at not in merged
    ]
