"""The log-probabilities of one answer after many prompts, from a transformers model."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from transformers import DynamicCache

ACCELERATOR_BATCH = 8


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
