"""A small entailment model, for the pairs that words cannot tell apart. It loads on first use."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import regex

from whichfacts.core.encoders import load_model
from whichfacts.core.errors import InputError

Entailment = Literal["entailment", "contradiction", "neutral"]

MODEL = "cross-encoder/nli-deberta-v3-small"
MOST_WORDS = 120
"""In a premise and its hypothesis together. The model learned from single sentences."""

_CONFIDENCE = 0.9
_PADDING_STEP = 16
_BATCH = 16
_REMEMBERED = 100_000
_COMMON_RANK = 20_000  # the vocabulary is sorted by how often a piece occurs in English
_COMMON_SHARE = 0.7

logger = logging.getLogger(__name__)
_known: dict[tuple[str, str], Entailment] = {}
_lock = threading.Lock()  # one forward pass at a time: it takes every core, and the tokenizer


def relations(pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
    """What each premise does to its hypothesis. It is `neutral` unless the model is confident."""
    if not pairs:
        return []
    with _lock:
        if len(_known) > _REMEMBERED:
            _known.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in _known]
        if new:
            _known.update(_predict(new))
        return [_known[pair] for pair in pairs]


def _predict(pairs: list[tuple[str, str]]) -> dict[tuple[str, str], Entailment]:
    """A pair's own length fixes its padding, so its neighbours in a batch do not matter."""
    found: dict[tuple[str, str], Entailment] = dict.fromkeys(pairs, "neutral")
    model = _load()
    if model is None:
        return found
    buckets = defaultdict(list)
    for pair in pairs:
        buckets[(len(model.tokenizer(*pair)["input_ids"]) - 1) // _PADDING_STEP].append(pair)
    for bucket in buckets.values():
        chances = model.predict(
            bucket,
            batch_size=_BATCH,
            apply_softmax=True,
            show_progress_bar=False,
            processing_kwargs={"text": {"pad_to_multiple_of": _PADDING_STEP}},
        )
        for pair, row in zip(bucket, chances, strict=True):
            if row.max() >= _CONFIDENCE:
                found[pair] = model.config.id2label[int(row.argmax())]
    return found


def can_read(text: str) -> bool:
    """Whether `text` is English. In other languages the model overlooks a negation."""
    words = regex.findall(r"\b[\p{Ll}\p{Lo}][\p{L}\p{M}]*", text) or text.lower().split()
    with _lock:
        model = _load()
        if model is None:
            return False
        pieces = model.tokenizer(words or [""], add_special_tokens=False)["input_ids"]
    common = [len(ids) == 1 and ids[0] < _COMMON_RANK for ids in pieces]
    return sum(common) >= _COMMON_SHARE * len(common)


@cache
def _load() -> Any:
    try:
        return load_model(MODEL, cross=True)
    except InputError as error:
        logger.warning("%s Without it, what words cannot tell is unsure.", error)
        return None
