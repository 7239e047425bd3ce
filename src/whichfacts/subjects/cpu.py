"""Faster batched generation by a transformers model on a CPU, with the same results.

Most of a decoding step goes on copying the keys and values of earlier tokens, not on arithmetic.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

_ATTENTION = "whichfacts_sdpa"


def tune(model: Any) -> None:
    """Speed up `model` in place if it is on the CPU, and leave it alone otherwise."""
    if model.device.type != "cpu":
        return
    model.generate = partial(_generate, model.generate)
    if model.config._attn_implementation == "sdpa" and model.is_backend_compatible():
        AttentionInterface.register(_ATTENTION, _attention)
        AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(_ATTENTION)


def _generate(generate: Callable[..., Any], **options: Any) -> Any:
    """Sampling from the one best token draws a number for every token; taking it draws none."""
    if options.get("top_k") == 1:
        options |= {"do_sample": False, "top_k": None}
    return generate(**options)


def _attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> Any:
    """SDPA. For one new token, the heads that share keys query them as rows, so none is copied."""
    batch, heads, tokens, width = query.shape
    mask_per_head = attention_mask is not None and attention_mask.shape[1] > 1
    if tokens > 1 or mask_per_head or options.get("position_bias") is not None:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **options)
    rows = query.reshape(batch, key.shape[1], -1, width)
    attended = torch.nn.functional.scaled_dot_product_attention(
        rows, key, value, attention_mask, scale=options.get("scaling")
    )
    return attended.reshape(batch, 1, heads, -1), None
