"""One request to a model, and what makes two of them the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inspect_ai.model import ChatMessage
from inspect_ai.tool import Tool, ToolChoice, ToolDef

from whichfacts.core.prompts import SYSTEM_END

_SEEDS_APART = 1000  # more than any study's replicates
_NOT_SENT = {"id", "source", "model", "metadata"}


@dataclass(frozen=True)
class Call:
    """A whole conversation, with the settings that are not the model's own.

    Attributes:
        config: What the solver set, as fields of `GenerateConfig`.
        repeat: How often the same solver run has made this very call before. One that samples
            several answers must not get the first each time.
    """

    messages: Sequence[ChatMessage]
    replicate: int = 1
    temperature: float | None = None
    tools: Sequence[Any] = ()
    tool_choice: ToolChoice | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    repeat: int = 0

    @cached_property
    def text(self) -> str:
        """The words of all messages."""
        return "\n".join(message.text for message in self.messages)

    @property
    def draw(self) -> int:
        """What the seed is raised by."""
        return self.replicate + _SEEDS_APART * self.repeat

    @property
    def needs_whole_output(self) -> bool:
        """Whether a solver may read more of the output than its text."""
        return bool(self.tools or self.config.keys() & {"logprobs", "num_choices"})

    @property
    def content(self) -> object:
        """All that is sent, for a key. What one prompt can say is that prompt's text."""
        roles = [message.role for message in self.messages]
        texts = all(isinstance(message.content, str) for message in self.messages)
        if roles in (["user"], ["system", "user"]) and texts and not (self.tools or self.config):
            return SYSTEM_END.join(message.text for message in self.messages)
        messages = [m.model_dump(exclude=_NOT_SENT, exclude_none=True) for m in self.messages]
        return messages, [*map(described, self.tools)], self.tool_choice, self.config


def described(tool: Any) -> list[object]:
    """What a model is told of a tool."""
    found = ToolDef(tool) if isinstance(tool, Tool) else tool
    return [getattr(found, part, None) for part in ("name", "description", "parameters")]
