"""Greedy decoding by a transformers model that wastes nothing on padding.

Inspect pads whatever prompts arrive together to the longest, so 22 short ones beside two long ones
cost as much as 24 long ones.

All prompts stand in one row, without padding, and each attends to keys and values of its own. Those
are written in place, a start that two prompts share is computed once, and a reply that has ended
leaves the batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, takewhile
from operator import eq
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.generation import GenerateDecoderOnlyOutput

MOST_PADDING = 1.25
"""Where prompts must be padded, the longest of a batch is at most this many times the shortest."""

TokenIds = list[int]
Greedy = Callable[[list[TokenIds], int], list[TokenIds] | None]

_PLAIN = {"do_sample", "pad_token_id", "max_new_tokens", "temperature", "top_k", "top_p"}

TOKENS_AT_ONCE = 1024

_ATTENTION = "whichfacts_unpadded"
# Full attention with rotary positions, and nothing between the layers and the logits.
_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
# The settings of a checkpoint that play no part in which token is the best.
_INERT = {"bos_token_id", "eos_token_id", "pad_token_id", "transformers_version", "use_cache"}
_INERT |= {"_from_model_config", "do_sample", "temperature", "top_k", "top_p", "max_length"}


@dataclass
class _Sequence:
    """One prompt, and its reply as it grows.

    Attributes:
        done: The tokens that have their keys and values, or take them from `donor`.
        memory: For each layer, room for the keys and values of every token that may come.
    """

    tokens: list[int]
    room: int
    done: int = 0
    donor: "_Sequence | None" = None
    memory: dict[Any, Any] = field(default_factory=dict)


def tune(model: Any) -> None:
    """Have this one model's `generate` regroup the batches that it is given."""
    greedy = prepare(model)
    model.generate = partial(_generate, model.generate, greedy)


def _generate(
    generate: Callable[..., Any],
    greedy: Greedy | None,
    input_ids: Any,
    attention_mask: Any,
    return_dict_in_generate: bool = True,
    **options: Any,
) -> Any:
    if options.get("top_k") == 1:  # sampling from the one best token draws a number for nothing
        options |= {"do_sample": False, "top_k": None}
    padded = partial(generate, return_dict_in_generate=True, **options)
    if not {"max_new_tokens", "pad_token_id"} <= options.keys() <= _PLAIN:  # such as logits
        return padded(input_ids=input_ids, attention_mask=attention_mask)
    prompts = [
        row[mask.bool()].tolist() for row, mask in zip(input_ids, attention_mask, strict=True)
    ]
    replies = None
    if greedy and not options.get("do_sample"):
        replies = greedy(prompts, options["max_new_tokens"])
    if replies is None:
        replies = [[] for _ in prompts]
        for rows in _of_like_length(prompts):
            width = len(prompts[rows[-1]])
            made = padded(
                input_ids=input_ids[rows, -width:], attention_mask=attention_mask[rows, -width:]
            )
            for row, reply in zip(rows, made.sequences[:, width:].tolist(), strict=True):
                replies[row] = reply
    longest, filler = max(map(len, replies)), options["pad_token_id"]
    ends = input_ids.new_tensor([reply + [filler] * (longest - len(reply)) for reply in replies])
    return GenerateDecoderOnlyOutput(sequences=torch.cat([input_ids, ends], dim=1))


def _of_like_length(prompts: list[TokenIds]) -> list[list[int]]:
    """The prompts' indices in groups, each from its shortest to its longest."""
    groups: list[list[int]] = []
    for index in sorted(range(len(prompts)), key=lambda i: len(prompts[i])):
        if not groups or len(prompts[index]) > MOST_PADDING * len(prompts[groups[-1][0]]):
            groups.append([])
        groups[-1].append(index)
    return groups


def prepare(model: Any) -> Greedy | None:
    """The function from prompts and a token limit to replies, if `model` is of a kind it suits."""
    config = model.config
    suited = config.model_type in _ARCHITECTURES and not getattr(config, "sliding_window", None)
    if not (suited and model.device.type == "cpu" and config._attn_implementation == "sdpa"):
        return None
    AttentionInterface.register(_ATTENTION, _attention)
    AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
    model.set_attn_implementation(_ATTENTION)
    return partial(_greedy, model)


def _greedy(model: Any, prompts: list[TokenIds], limit: int) -> list[TokenIds] | None:
    """None if the checkpoint asks for more than the best token, such as a penalty."""
    settings = model.generation_config.to_diff_dict()
    penalty = settings.pop("repetition_penalty", 1.0)
    if penalty != 1.0 or any(settings[name] for name in settings.keys() - _INERT):
        return None
    ends = set(torch.tensor(settings.get("eos_token_id", [])).flatten().tolist())
    rows = [_Sequence(list(prompt), len(prompt) + limit) for prompt in prompts]
    active = sorted(rows, key=lambda row: row.tokens)
    for donor, row in pairwise(active):
        alike = map(eq, donor.tokens, row.tokens[:-1])  # the last token's logits are needed
        row.donor, row.done = donor, sum(takewhile(bool, alike))
    while active:
        waiting: list[_Sequence] = []
        for row in active:
            waiting.append(row)
            if row is active[-1] or sum(len(r.tokens) - r.done for r in waiting) >= TOKENS_AT_ONCE:
                _extend(model, waiting)
                waiting = []
        active = [
            row for row in active if row.tokens[-1] not in ends and len(row.tokens) < row.room
        ]
    return [row.tokens[len(prompt) :] for row, prompt in zip(rows, prompts, strict=True)]


def _extend(model: Any, rows: Sequence[_Sequence]) -> None:
    """Add the best next token to each of `rows`, in one pass over their new tokens."""
    lengths = torch.tensor([len(row.tokens) - row.done for row in rows])
    logits = model(
        input_ids=torch.tensor([[token for row in rows for token in row.tokens[row.done :]]]),
        position_ids=torch.cat([torch.arange(row.done, len(row.tokens)) for row in rows])[None],
        logits_to_keep=lengths.cumsum(0) - 1,
        use_cache=False,
        rows=rows,
    ).logits
    for row, token in zip(rows, logits[0].argmax(-1).tolist(), strict=True):
        row.done = len(row.tokens)
        row.tokens.append(token)


def _attention(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    rows: Sequence[_Sequence] = (),
    **options: Any,
) -> Any:
    """Each of `rows` attends to its own tokens. Without rows, this is plain SDPA."""
    if not rows:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    attend = partial(scaled_dot_product_attention, scale=options.get("scaling"))
    (_, shared_heads, _, width), lengths = key.shape, [len(row.tokens) - row.done for row in rows]
    parts = zip(
        rows, query.split(lengths, 2), torch.stack([key, value]).split(lengths, 3), strict=True
    )
    attended = []
    for row, asking, new in parts:
        if module not in row.memory:
            row.memory[module] = key.new_empty(2, 1, shared_heads, row.room, width)
            if row.donor:
                shared = row.donor.memory[module][..., : row.done, :]
                row.memory[module][..., : row.done, :] = shared
        known = row.memory[module][..., : len(row.tokens), :]
        known[..., row.done :, :] = new
        keys, values = known
        if asking.shape[2] == 1:  # heads that share keys query them as rows, so none is copied
            as_rows = asking.reshape(1, shared_heads, -1, width)
            found = attend(as_rows, keys, values).reshape(asking.shape)
        else:  # the causal kernel wants a query for every key
            whole = pad(asking, (0, 0, row.done, 0))
            found = attend(whole, keys, values, is_causal=True, enable_gqa=True)[:, :, row.done :]
        attended.append(found)
    return torch.cat(attended, dim=2).transpose(1, 2), None
