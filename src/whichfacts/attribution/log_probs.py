"""An answer's log-probabilities from an Inspect model: vLLM's, or a local transformers model's."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import accumulate
from typing import Any

import anyio
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessageAssistant,
    GenerateConfig,
    Logprob,
)
from inspect_ai.util import LimitExceededError

from whichfacts.attribution.calls import CallFailed
from whichfacts.attribution.chats import chat
from whichfacts.attribution.likelihood import NoLikelihood
from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.subjects.asking import Asker
from whichfacts.subjects.failures import error_summary, http_status
from whichfacts.subjects.journal import RECORD, Journal, tally
from whichfacts.subjects.secrets import redact_transcript

PROVIDERS = ("vllm", "hf")

_REFUSALS = (400, 422, 501)
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def no_likelihood(model: str) -> InputError:
    """The error for a model of which the likelihood signal was demanded in vain."""
    return InputError(
        f"Model {model!r} gives no prompt log-probabilities, which the likelihood signal needs. "
        "Use the text signal, or a vllm/ or hf/ model."
    )


def log_call(call: Mapping[str, Any]) -> None:
    """Show a call in the sample's log, where a cached or local one would leave no model event."""
    transcript().info(dict(call), source=RECORD)


class ModelScorer:
    """One model's log-probabilities during one run, kept in a journal beside its replies."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        replies = asker.journal.path
        self._journal = Journal(replies and replies.with_suffix(".likelihood.jsonl"))
        self._one_at_a_time = anyio.CapacityLimiter(1)
        self._tokenizer: Any = None

    async def __call__(
        self, prompts: Sequence[str], answer: str, *, demanded: bool = False
    ) -> list[Sequence[float] | CallFailed]:
        """The log-probability of each token of `answer` after each of `prompts`.

        Args:
            demanded: Ask again even if the server had none to give in an earlier run.

        Raises:
            NoLikelihood: The server refused to give them, or left them out.
        """
        known = self._journal.entries
        keys = {prompt: digest(self._asker.decoding.settings, prompt, answer) for prompt in prompts}
        new = {p: k for p, k in keys.items() if k not in known or (demanded and not known[k])}
        tally().used.update(keys.values())
        tally().sent.update(new.values())
        failures = {}
        if new and str(self._asker.model).startswith("hf/"):
            scores = await anyio.to_thread.run_sync(
                self._local, list(new), answer, limiter=self._one_at_a_time
            )
            for (prompt, key), values in zip(new.items(), scores, strict=True):
                self._journal.put(key, values)
                call = {"prompt": prompt, "answer": answer, "log_probability": sum(values)}
                log_call(call)
        else:
            outcomes = await asyncio.gather(*(self._served(p, answer, k) for p, k in new.items()))
            failures = dict(zip(new, outcomes, strict=True))
        results = [failures.get(prompt) or known[keys[prompt]] for prompt in prompts]
        if not any(results):
            raise NoLikelihood
        return results

    async def _served(self, prompt: str, answer: str, key: str) -> CallFailed | None:
        # A conversation that ends with the assistant's message is continued, so it is all prompt.
        messages = [*chat(prompt), ChatMessageAssistant(content=answer)]
        config = GenerateConfig(max_tokens=1, temperature=0, prompt_logprobs=1)
        try:
            output = await self._asker.generate(messages, config)
        except LimitExceededError:
            raise
        except Exception as error:
            if http_status(error) not in _REFUSALS or any(self._journal.entries.values()):
                return CallFailed(error_summary(error))
            output = None
        finally:
            redact_transcript()
        found = output.choices[0].prompt_logprobs if output and output.choices else None
        if not found and any(self._journal.entries.values()):
            return CallFailed("the reply has no log-probabilities")
        self._journal.put(key, answer_part(found.content, answer) if found else [])
        return None

    def _local(self, prompts: Sequence[str], answer: str) -> list[list[float]]:
        from whichfacts.attribution.local import answer_log_probs

        provider: Any = self._asker.model.api
        # Inspect's thread uses the original, and a fast tokenizer cannot be shared.
        tokenizer = self._tokenizer = self._tokenizer or deepcopy(provider.tokenizer)
        chats = [provider.hf_chat(chat(prompt), []) for prompt in prompts]
        # A chat template writes its own special tokens.
        starts = tokenizer(chats, add_special_tokens=not tokenizer.chat_template)["input_ids"]
        ending = tokenizer.encode(answer, add_special_tokens=False)
        return answer_log_probs(provider.model, starts, ending)


def answer_part(tokens: Sequence[Logprob], answer: str) -> list[float]:
    """The log-probabilities of those of a prompt's `tokens` that spell its closing `answer`."""

    def solid(text: str) -> str:
        # Tokens differ from the text in white space, and in characters that several of them share.
        return "".join(c for c in text if c.isascii() and not c.isspace())

    # A SentencePiece tokenizer, such as Mistral's, spells a line break or a rare byte as <0x0A>.
    spelled = (_BYTE.sub(lambda byte: chr(int(byte[1], 16)), token.token) for token in tokens)
    wanted, pieces = solid(answer), list(map(solid, spelled))
    whole = "".join(pieces)
    if (start := whole.rfind(wanted)) < 0:
        return []
    # The answer begins after the last piece of the template that ends at or before `start`.
    ends = list(accumulate(map(len, pieces)))
    first = max((i + 1 for i, end in enumerate(ends) if pieces[i] and end <= start), default=0)
    stop = start + len(wanted)
    last = next((i for i, end in enumerate(ends) if end > stop), len(tokens))
    return [token.logprob for token in tokens[first:last]]
