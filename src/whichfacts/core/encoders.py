"""Sentence encoders and cross-encoders. Each model loads once, on first use."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from math import ceil
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.errors import InputError

DEFAULT_ENCODER = "minilm"
ENCODERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
}
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_PADDING_STEP = 16
_BATCH_TOKENS = 256
_REMEMBERED = 32_768  # vectors: 50 MB of MiniLM's

_memory = OrderedDict[tuple[str, str], NDArray[np.float32]]()
_memory_lock = Lock()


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

    def remembered(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector per text, for ranking. A text that was met lately is not encoded again.

        Unlike `encode` it pads no batch and cuts a long text short, which makes it quicker.
        """
        with _memory_lock:
            if new := [text for text in dict.fromkeys(texts) if (self.name, text) not in _memory]:
                model = _load(self.name)
                fresh = model.encode(new, normalize_embeddings=True, show_progress_bar=False)
                _memory.update(zip(((self.name, text) for text in new), fresh, strict=True))
            for text in texts:
                _memory.move_to_end((self.name, text))
            vectors = np.array([_memory[self.name, text] for text in texts])
            while len(_memory) > _REMEMBERED:
                _memory.popitem(last=False)
        return vectors

    def word_vectors(self, words: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector per word, from the model's table of word pieces. No layer of it runs."""
        return np.array([_word_vector(self.name, word) for word in words])


@lru_cache(maxsize=_REMEMBERED)
def _word_vector(name: str, word: str) -> NDArray[np.float32]:
    table, centre = _pieces(name)
    ids = _load(name).tokenizer(word, add_special_tokens=False)["input_ids"]
    vector = (table[ids] - centre).sum(axis=0)
    return np.asarray(vector / (np.linalg.norm(vector) or 1), dtype=np.float32)


@cache
def _pieces(name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A vector for each word piece, and their mean, which says nothing about any one of them."""
    if (transformer := _load(name).transformers_model) is None:
        raise InputError(f"{name!r} is no transformer. Name one, such as {DEFAULT_ENCODER}.")
    table = transformer.get_input_embeddings().weight.detach().float().cpu().numpy()
    return table, table.mean(axis=0)


@lru_cache(maxsize=1024)  # a study ranks one problem at several budgets
def relevance(question: str, texts: tuple[str, ...], model: str = DEFAULT_RERANKER) -> list[float]:
    """A cross-encoder's score for each text as an answer to `question`."""
    pairs = [(question, text) for text in texts]
    scores = _load(model, cross=True).predict(pairs, show_progress_bar=False)
    if scores.ndim != 1:
        raise InputError(f"{model!r} gives several scores for a text. Name a reranker.")
    return list(scores.tolist())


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
def _load(name: str, *, cross: bool = False) -> Any:
    from sentence_transformers import CrossEncoder, SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    kind = CrossEncoder if cross else SentenceTransformer
    try:
        try:  # from disk first, so that scoring works offline and starts at once
            return kind(name, local_files_only=True)
        except (OSError, ValueError):
            return kind(name)
    except (OSError, ValueError) as error:
        what = "cross-encoder" if cross else "encoder"
        valid = f"{', '.join(ENCODERS)}, a Sentence-Transformers id or folder, or none"
        raise InputError(
            f"Cannot load the {what} {name!r}: {str(error).splitlines()[0]} Name "
            f"{'its hub id or folder' if cross else valid}."
        ) from None
