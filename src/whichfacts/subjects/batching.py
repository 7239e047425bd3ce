"""Batches for a transformers model that waste nothing on padding, with the same replies.

Inspect pads whatever prompts arrive together to the longest, so 22 short ones beside two long ones
cost as much as 24 long ones.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers.generation import GenerateDecoderOnlyOutput

from whichfacts.subjects import unpadded

MOST_PADDING = 1.25
"""Where prompts must be padded, the longest of a batch is at most this many times the shortest."""

Tokens = list[int]

_PLAIN = {"do_sample", "pad_token_id", "max_new_tokens", "temperature", "top_k", "top_p"}


def tune(model: Any) -> None:
    """Have this one model's `generate` regroup the batches that it is given."""
    greedy = unpadded.prepare(model)
    model.generate = partial(_generate, model.generate, greedy)


def _generate(
    generate: Callable[..., Any],
    greedy: Callable[[list[Tokens], int], list[Tokens] | None] | None,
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
    replies = (
        greedy(prompts, options["max_new_tokens"])
        if greedy and not options.get("do_sample")
        else None
    )
    if replies is None:
        replies = [[] for _ in prompts]
        for rows in _of_like_length(prompts):
            width = len(prompts[rows[-1]])
            made = padded(
                input_ids=input_ids[rows, -width:], attention_mask=attention_mask[rows, -width:]
            )
            for row, reply in zip(rows, made.sequences[:, width:].tolist(), strict=True):
                replies[row] = reply
    longest, pad = max(map(len, replies)), options["pad_token_id"]
    ends = input_ids.new_tensor([reply + [pad] * (longest - len(reply)) for reply in replies])
    return GenerateDecoderOnlyOutput(sequences=torch.cat([input_ids, ends], dim=1))


def _of_like_length(prompts: list[Tokens]) -> list[list[int]]:
    """The prompts' indices in groups, each from its shortest to its longest."""
    groups: list[list[int]] = []
    for index in sorted(range(len(prompts)), key=lambda i: len(prompts[i])):
        if not groups or len(prompts[index]) > MOST_PADDING * len(prompts[groups[-1][0]]):
            groups.append([])
        groups[-1].append(index)
    return groups
