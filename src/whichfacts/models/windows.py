"""Noticing a prompt that is longer than the model's window, where nothing refuses it.

Ollama and some gateways keep a part of it and answer as usual. The sign is a low count of input
tokens. But a thrifty tokenizer, a prefix cache or made-up usage gives one too, so a low count only
raises the question. The test is whether a longer prompt is counted as longer.
"""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from math import inf
from secrets import token_hex
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, ChatMessageUser, ModelOutput

Count = Callable[[list[ChatMessage]], Awaitable[int]]

_FILLER = " and so on" * 16
_FILLER_TOKENS = len(_FILLER.split())
_SLACK = 16  # what a few random letters, or the place of a cut, may change in a count
_MOST_BYTES_A_TOKEN = 5  # ordinary text has about four
_ROUND = 1024  # windows are nearly always multiples of it
_SHORT = 64


def input_tokens(output: ModelOutput) -> int:
    """All that the server says it read, from its cache or not; 0 if it does not say."""
    usage = output.usage
    if not usage:
        return 0
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return usage.input_tokens + cached


class ServedWindow:
    """What one server's counts have shown of its window. Sizes are in bytes."""

    def __init__(self) -> None:
        self._lock = anyio.Lock()
        self._largest_whole, self._smallest_cut = 0, inf
        self._kept = 0  # the count of a prompt that was cut
        self._highest = (0, 0)  # count, and the size of the first prompt that had it
        self._round_counts: set[int] = set()  # that were chance
        self._made_up = False

    async def was_cut(self, messages: Sequence[ChatMessage], counted: int, count: Count) -> bool:
        """Whether the server, which `counted` so many tokens in `messages`, left some out.

        Args:
            count: Sends a request, and gives its `input_tokens`.
        """
        text = "\n".join(message.text for message in messages)
        size, words = len(text.encode(errors="replace")), len(text.split())
        if counted > self._highest[0]:
            self._highest = (counted, size)
        if not self._is_suspect(counted, size, words):
            return False
        async with self._lock:  # one test may answer for all that wait
            if not self._is_suspect(counted, size, words):
                return False
            if size >= self._smallest_cut and abs(counted - self._kept) <= _SLACK:
                return True
            if await self._test(messages, counted, count):
                self._kept, self._smallest_cut = counted, min(size, self._smallest_cut)
                return True
            self._largest_whole = max(size, self._largest_whole)
            self._round_counts.add(counted)
            return False

    def _is_suspect(self, counted: int, size: int, words: int) -> bool:
        if self._made_up or counted == 0:
            return False
        if self._kept and abs(counted - self._kept) <= _SLACK:
            return counted != words or size >= self._smallest_cut
        if counted == words:  # a count of words, with none missing
            return False
        rounded = max(round(counted / _ROUND), 1) * _ROUND
        if abs(counted - rounded) <= _SLACK / 2 and counted not in self._round_counts:
            return True
        highest, its_size = self._highest
        stuck = counted == highest and size > 1.05 * its_size
        low = counted < max(words, size / _MOST_BYTES_A_TOKEN)
        return size > self._largest_whole and (low or stuck)

    async def _test(self, messages: Sequence[ChatMessage], counted: int, count: Count) -> bool:
        longer = await count(_led_by(_FILLER, messages))
        if longer > counted + _FILLER_TOKENS + _SLACK:  # it leaves out what its cache held
            counted = await count(_led_by("", messages))
        if abs(longer - counted) > _SLACK:
            return False
        short = await count([ChatMessageUser(content=messages[-1].text[-_SHORT:])])
        self._made_up = short >= counted
        return not self._made_up


def _led_by(filler: str, messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """`messages` with a start that no prefix cache holds."""
    first = messages[0].model_copy(deep=True)
    first.text = f"{token_hex(3)}{filler}\n{first.text}"
    return [first, *messages[1:]]


class LocalWindow:
    """The window of a transformers model, which reads on past it and gives nonsense or fails."""

    def __init__(self, provider: Any) -> None:
        self._provider = provider
        # Inspect's thread uses the original, and a fast tokenizer cannot be shared.
        self._tokenizer = deepcopy(provider.tokenizer)
        config = provider.model.config.get_text_config()
        self.tokens: float = getattr(config, "max_position_embeddings", None) or inf
        rope = getattr(config, "rope_scaling", None) or {}
        if rope.get("rope_type") in ("yarn", "linear", "dynamic"):  # which stretch the window
            trained = rope.get("original_max_position_embeddings", self.tokens)
            self.tokens = max(self.tokens, trained * rope.get("factor", 1))

    def fits(self, messages: Sequence[ChatMessage]) -> bool:
        """Whether `messages` leave room for a reply."""
        chat = self._provider.hf_chat(list(messages), [])
        special = not self._tokenizer.chat_template  # a chat template writes its own
        tokens = self._tokenizer(chat, add_special_tokens=special, verbose=False)["input_ids"]
        return len(tokens) < self.tokens
