"""An answer's log-probabilities from an Inspect model: vLLM's, or a local transformers model's."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import accumulate, takewhile
from typing import Any

import anyio
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessageAssistant,
    GenerateConfig,
    Logprob,
)
from inspect_ai.util import LimitExceededError

from whichfacts.attribution.ablations import CallFailed
from whichfacts.attribution.likelihood import NoLikelihood
from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.models.client import Client
from whichfacts.models.journal import RECORD, Journal, tally
from whichfacts.models.requests import chat, error_summary, http_status
from whichfacts.models.secrets import redact_transcript

ACCELERATOR_BATCH = 8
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

    def __init__(self, client: Client) -> None:
        self._client = client
        replies = client.journal.path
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
        keys = {
            prompt: digest(self._client.decoding.settings, prompt, answer) for prompt in prompts
        }
        new = {p: k for p, k in keys.items() if k not in known or (demanded and not known[k])}
        tally().used.update(keys.values())
        tally().sent.update(new.values())
        failures = {}
        if new and str(self._client.model).startswith("hf/"):
            scores = await anyio.to_thread.run_sync(
                self._local, list(new), answer, limiter=self._one_at_a_time
            )
            for (prompt, key), values in zip(new.items(), scores, strict=True):
                self._journal.put(key, values)
                log_call({"prompt": prompt, "answer": answer, "log_probability": sum(values)})
        else:
            outcomes = await asyncio.gather(*(self._served(p, answer, k) for p, k in new.items()))
            failures = dict(zip(new, outcomes, strict=True))
        results = [failures.get(prompt) or known[keys[prompt]] for prompt in prompts]
        if not any(results):
            raise NoLikelihood
        return results

    async def _served(self, prompt: str, answer: str, key: str) -> CallFailed | None:
        # A conversation that ends with the assistant's message is continued, so it is all prompt.
        continued = [*chat(prompt), ChatMessageAssistant(content=answer)]
        config = GenerateConfig(max_tokens=1, temperature=0, prompt_logprobs=1)
        try:
            output = await self._client.generate(continued, config)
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
        provider: Any = self._client.model.api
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
    start = whole.rfind(wanted)
    if start < 0:
        return []
    # The answer begins after the last piece of the template that ends at or before `start`.
    ends = list(accumulate(map(len, pieces)))
    first = max((i + 1 for i, end in enumerate(ends) if pieces[i] and end <= start), default=0)
    stop = start + len(wanted)
    last = next((i for i, end in enumerate(ends) if end > stop), len(tokens))
    return [token.logprob for token in tokens[first:last]]


def answer_log_probs(
    model: Any,
    prompts: Sequence[Sequence[int]],
    answer: Sequence[int],
    batch_size: int | None = None,
) -> list[list[float]]:
    """For each prompt, the log-probability of each token of `answer` after it.

    Prompts run in sorted order, so that a batch reuses the keys and values of whatever start it
    shares with the one before. Logits are computed at the answer's positions only.

    Args:
        batch_size: By default 1 on a CPU, which one prompt already keeps busy: a larger batch
            would only add padding and share less.
    """
    import torch  # slow to import, and only a local model needs it
    from transformers import DynamicCache

    size = batch_size or (1 if model.device.type == "cpu" else ACCELERATOR_BATCH)
    # A recurrent state cannot be cut back to an earlier token.
    reusable = not getattr(model, "_is_stateful", False)
    order = sorted(range(len(prompts)), key=lambda index: list(prompts[index]))
    found: dict[int, list[float]] = {}
    cache, cached = None, list[int]()
    with torch.inference_mode():
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            # A prompt's last token is always run, since its logits predict the answer's first.
            shared = _shared_length([cached, *(prompts[index][:-1] for index in batch)])
            if cache is not None and shared:
                cache.crop(shared - cache.get_seq_length())
                cache.batch_select_indices(torch.full((len(batch),), -1, device=model.device))
            else:
                cache = DynamicCache() if reusable else None
            rows = [[*prompts[index][shared:], *answer[:-1]] for index in batch]
            found.update(zip(batch, _run(model, cache, shared, rows, answer), strict=True))
            # Padding stands between the shared start and a shorter row, and is no use to the next.
            unpadded = len(rows[-1]) == max(map(len, rows))
            cached = list(prompts[batch[-1]][: None if unpadded else shared]) if reusable else []
    return [found[index] for index in range(len(prompts))]


def _shared_length(rows: Sequence[Sequence[int]]) -> int:
    columns = zip(*rows, strict=False)
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))


def _run(
    model: Any, cache: Any, shared: int, rows: list[list[int]], answer: Sequence[int]
) -> list[list[float]]:
    """One forward pass. Rows are padded on the left, so that the answer ends each of them."""
    import torch

    width = max(map(len, rows))
    tokens = [[0] * (width - len(row)) + row for row in rows]
    visible = [[1] * shared + [0] * (width - len(row)) + [1] * len(row) for row in rows]
    mask = torch.tensor(visible, device=model.device)
    logits = model(
        input_ids=torch.tensor(tokens, device=model.device),
        attention_mask=mask,
        position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, shared:],
        past_key_values=cache,
        use_cache=cache is not None,
        logits_to_keep=len(answer),
    ).logits[:, -len(answer) :]
    targets = torch.tensor([answer] * len(rows), device=logits.device)
    chosen = logits.float().log_softmax(-1).gather(-1, targets[..., None])
    return list(chosen[..., 0].tolist())
