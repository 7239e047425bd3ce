"""A model's reply, and the silent ways in which it can fail."""

import re
from dataclasses import dataclass
from typing import Self

from inspect_ai.model import ModelOutput, StopReason

_REASONING = re.compile(r"<think(?:ing)?\b[^>]*>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_NO_CANDIDATES = "(no content)"  # what Inspect writes when Gemini returns none

REASONS = {
    "overflow": "the prompt does not fit the model's context",
    "blocked": "the provider blocked the prompt or the reply",
    "empty": "the reply has no answer; if it is also truncated, reasoning took every token",
    "error": "the request failed",
}


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer without its reasoning, why generation stopped, and what it raised, if it did."""

    text: str
    stop: StopReason = "stop"
    error: str = ""

    @classmethod
    def of(cls, output: ModelOutput, max_tokens: int | None = None) -> Self:
        """The reply in `output`. Where no stop reason is given, `max_tokens` reveals truncation."""
        if not output.choices:
            return cls("", error=output.error or "")
        text = _REASONING.sub("", output.completion).strip()
        stop = output.stop_reason
        used = output.usage.output_tokens if output.usage else 0
        if stop == "unknown" and max_tokens and used >= max_tokens:
            stop = "max_tokens"
        return cls("" if text == _NO_CANDIDATES else text, stop)

    def to_output(self, model: str) -> ModelOutput:
        """The output that `of` turns back into this reply."""
        if self.error:
            return ModelOutput(model=model, error=self.error)
        return ModelOutput.from_content(model, self.text, self.stop)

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
        return ": ".join(filter(None, (REASONS.get(self.status), self.error)))

    @property
    def truncated(self) -> bool:
        """Whether generation ran into the token limit."""
        return self.stop == "max_tokens"
