"""A model's reply, and the silent ways in which it can fail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Self

from inspect_ai.model import ModelOutput, StopReason

_OPENS, _CLOSES = r"<think(?:ing)?\b[^>]*>|\[THINK\]", r"</think(?:ing)?>|\[/THINK\]"
_REASONING = re.compile(rf"(?:{_OPENS}).*?(?:{_CLOSES}|\Z)", re.DOTALL)
_UNOPENED = re.compile(rf"\A.*(?:{_CLOSES})", re.DOTALL)  # a chat template wrote the opening tag
_NO_CANDIDATES = "(no content)"  # what Inspect writes when Gemini returns none

REASONS = {
    "overflow": "the prompt does not fit the model's context",
    "blocked": "the provider blocked the prompt or the reply",
    "empty": "the reply has no answer",
    "error": "the request failed",
}


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer without its reasoning, why generation stopped, and what it raised, if it did.

    Attributes:
        served: The model that the provider says gave the reply.
        whole: The output as JSON, where a solver needs more than text, such as tool calls.
    """

    text: str
    stop: StopReason = "stop"
    error: str = ""
    served: str = ""
    whole: str = ""

    @classmethod
    def from_entry(cls, entry: Sequence[Any]) -> Self:
        """The reply that a journal holds. Format 1 has only the first two values."""
        return cls(entry[0], entry[1], "", *entry[2:])

    @property
    def entry(self) -> list[str]:
        """What a journal keeps of a reply. One with an `error` is never kept."""
        return [self.text, self.stop, self.served, *filter(None, [self.whole])]

    @classmethod
    def of(cls, output: ModelOutput, max_tokens: int | None = None) -> Self:
        """The reply in `output`. A reply of `max_tokens` tokens was cut off, whatever it says."""
        if not output.choices:
            return cls("", error=output.error or "")
        text = _UNOPENED.sub("", _REASONING.sub("", output.completion)).strip()
        stop = output.stop_reason
        used = output.usage.output_tokens if output.usage else 0
        # A count above the limit beside a stated reason is made up, or includes reasoning.
        at_limit = used == max_tokens or (stop == "unknown" and used > (max_tokens or inf))
        if at_limit and stop in ("stop", "unknown"):
            stop = "max_tokens"
        return cls("" if text == _NO_CANDIDATES else text, stop, served=output.model)

    def to_output(self) -> ModelOutput:
        """The output that `of` turns back into this reply."""
        if self.error:
            return ModelOutput(error=self.error)
        if self.whole:
            output = ModelOutput.model_validate_json(self.whole)
            for choice in output.choices[:1]:
                choice.stop_reason = self.stop
            return output
        return ModelOutput.from_content(self.served, self.text, self.stop)

    @property
    def status(self) -> str:
        """`ok`, or one of `REASONS`. The text of a failed reply is not an answer."""
        if self.error:
            return "error"
        if self.stop == "model_length":
            return "overflow"
        if self.stop == "content_filter":
            return "blocked"
        return "ok" if self.text else "empty"

    @property
    def ok(self) -> bool:
        """Whether the text can be scored."""
        return self.status == "ok"

    @property
    def reason(self) -> str:
        """Why there is no answer, in words."""
        return why_unscored(self.status, self.truncated, self.error)

    @property
    def truncated(self) -> bool:
        """Whether generation ran into the token limit."""
        return self.stop == "max_tokens"


def why_unscored(status: str, truncated: bool, error: str) -> str:
    """The cause behind a trial's status, in words."""
    if status == "empty" and truncated:
        return "reasoning took every token and left no answer; raise --max-tokens"
    return ": ".join(filter(None, (REASONS.get(status), error)))
