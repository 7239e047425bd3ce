"""Sentence encoders for semantic distance."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.errors import InputError

DEFAULT_ENCODER = "minilm"
ENCODERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
}
_PADDING_STEP = 16
_BATCH_TOKENS = 256


class Encoder:
    """`minilm`, `mpnet`, or any Sentence-Transformers id or folder. It loads on first use."""

    def __init__(self, name: str = DEFAULT_ENCODER) -> None:
        self.name = ENCODERS.get(name, name)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector per text.

        A text longer than the encoder's window is split into equal parts that fit, and their
        vectors are averaged, so no part of it is ignored.
        """
        model = _load(self.name)
        if not texts:
            return np.empty((0, model.get_embedding_dimension()), dtype=np.float32)
        parts = [_windows(text, model) for text in texts]
        vectors = _embed([part for own in parts for part in own], model)
        starts = np.cumsum([0, *map(len, parts[:-1])])
        summed = np.add.reduceat(vectors, starts)
        return np.asarray(summed / np.linalg.norm(summed, axis=1, keepdims=True), dtype=np.float32)


def distance(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    """One minus the cosine; exactly 0 for equal vectors."""
    a, b = one.astype(np.float64), other.astype(np.float64)
    return float(np.sum((a / np.linalg.norm(a) - b / np.linalg.norm(b)) ** 2) / 2)


def _embed(texts: list[str], model: Any) -> NDArray[np.float32]:
    """A text's own length fixes the shape of its batch, since kernels round each shape differently.

    So a resumed or sharded study gets the very same vectors.
    """
    buckets: dict[int, list[int]] = defaultdict(list)
    for index, tokens in enumerate(model.tokenizer(texts, verbose=False)["input_ids"]):
        buckets[ceil(len(tokens) / _PADDING_STEP) * _PADDING_STEP].append(index)
    vectors = np.empty((len(texts), model.get_embedding_dimension()), dtype=np.float32)
    for length, indices in buckets.items():
        size = ceil(_BATCH_TOKENS / length)
        filled = indices + indices[:1] * (-len(indices) % size)
        vectors[indices] = model.encode(
            [texts[index] for index in filled],
            batch_size=size,
            normalize_embeddings=True,
            show_progress_bar=False,
            processing_kwargs={"text": {"pad_to_multiple_of": _PADDING_STEP}},
        )[: len(indices)]
    return vectors


def _windows(text: str, model: Any) -> list[str]:
    # A part that starts inside a word can take a few more tokens than it did in place.
    room = (model.max_seq_length or len(text) + 8) - 8
    if len(text.encode(errors="replace")) <= room:
        return [text]
    encoding = model.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, truncation=False, verbose=False
    )
    starts = [start for start, _ in encoding["offset_mapping"]]
    n = max(1, ceil(len(starts) / room))
    cuts = [0, *(starts[len(starts) * i // n] for i in range(1, n)), len(text)]
    return [text[cuts[i] : cuts[i + 1]] for i in range(n)]


@cache
def _load(name: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        try:  # from disk first, so that scoring works offline and starts at once
            return SentenceTransformer(name, local_files_only=True)
        except (OSError, ValueError):
            return SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the encoder {name!r}: {str(error).splitlines()[0]} Name "
            f"{', '.join(ENCODERS)}, a Sentence-Transformers id or folder, or none."
        ) from None
