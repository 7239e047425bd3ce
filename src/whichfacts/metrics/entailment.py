"""A small model of natural language inference: what one sentence does to another."""

import logging
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import regex

from whichfacts.core.encoders import load_model
from whichfacts.core.errors import InputError

ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-small"
_CONFIDENCE = 0.9
_BATCH = 8
_REMEMBERED = 10_000
_COMMON_RANK = 20_000  # the vocabulary is sorted by how often a piece occurs in English
_COMMON_SHARE, _WHOLE_SHARE = 0.7, 0.85

logger = logging.getLogger(__name__)
one_at_a_time = threading.Lock()  # a forward pass takes every core, and the tokenizer


class Chances(NamedTuple):
    """That a premise contradicts its hypothesis, and that it entails it."""

    contradiction: float = 0.0
    entailment: float = 0.0

    @property
    def contradicts(self) -> bool:
        return self.contradiction >= _CONFIDENCE

    @property
    def entails(self) -> bool:
        return self.entailment >= _CONFIDENCE


_known: dict[tuple[str, str], Chances] = {}


def chances(pairs: Sequence[tuple[str, str]]) -> list[Chances]:
    """Those of each premise and hypothesis. Without the model, both are 0."""
    if not pairs or not is_available():
        return [Chances()] * len(pairs)
    with one_at_a_time:
        if len(_known) > _REMEMBERED:
            _known.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in _known]
        if new:
            model = _model()
            rows = model.predict(
                new, batch_size=_BATCH, apply_softmax=True, show_progress_bar=False
            )
            columns = [model.config.label2id[label] for label in Chances._fields]
            _known.update(zip(new, map(Chances._make, rows[:, columns].tolist()), strict=True))
        return [_known[pair] for pair in pairs]


def knows_the_words(text: str, *, rare_too: bool = False) -> bool:
    """In other languages the model overlooks a negation."""
    if not is_available():
        return False
    lower = regex.findall(r"\b[\p{Ll}\p{Lo}][\p{L}\p{M}]*", text) or text.lower().split()
    with one_at_a_time:
        pieces = _model().tokenizer(lower or [""], add_special_tokens=False)["input_ids"]
    if rare_too:
        return sum(len(ids) == 1 for ids in pieces) >= _WHOLE_SHARE * len(pieces)
    common = [len(ids) == 1 and ids[0] < _COMMON_RANK for ids in pieces]
    return sum(common) >= _COMMON_SHARE * len(common)


def is_available() -> bool:
    """Whether the model loads. It is downloaded on first need."""
    with one_at_a_time:
        return _model() is not None


@cache
def _model() -> Any:
    try:
        return load_model(ENTAILMENT_MODEL, cross=True)
    except InputError as error:
        logger.warning("%s Without it, what words cannot tell is unsure.", error)
        return None
