"""Sentence encoders and cross-encoders. Each model loads once, on first use."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import islice
from math import ceil
from pathlib import Path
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
_SPARE_TOKENS = 8  # for the special ones, and for a window that starts inside a word
_OVERLAP = 0.25  # of a window with the next, so that a sentence stands whole in one of them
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
        model = load_model(self.name)
        if not texts:
            return np.empty((0, model.get_embedding_dimension()), dtype=np.float32)
        parts = [_equal_parts(text, model) for text in texts]
        vectors = _embed([part for own in parts for part in own], model)
        starts = np.cumsum([0, *map(len, parts[:-1])])
        summed = np.add.reduceat(vectors, starts)
        return np.asarray(summed / np.linalg.norm(summed, axis=1, keepdims=True), dtype=np.float32)

    def closeness(self, question: str, texts: Sequence[str]) -> list[float]:
        """Each text's cosine with `question`; for a long text, that of its closest window."""

        def cosines(windows: list[str]) -> list[float]:
            vectors = self.remembered([question, *windows])
            return list((vectors[1:] @ vectors[0]).tolist())

        return _best_windows(texts, load_model(self.name), cosines)

    def remembered(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector per text, for ranking. A text that was met lately is not encoded again.

        Unlike `encode` it pads no batch and cuts a long text short, which makes it quicker.
        """
        with _memory_lock:
            new = [text for text in dict.fromkeys(texts) if (self.name, text) not in _memory]
            if new:
                model = load_model(self.name)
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


@lru_cache(maxsize=1024)  # a study ranks one problem at several budgets
def relevance(question: str, texts: tuple[str, ...], model: str = DEFAULT_RERANKER) -> list[float]:
    """A cross-encoder's score for each text, or its best window, as an answer to `question`."""
    reranker = load_model(model, cross=True)

    def scores(windows: list[str]) -> list[float]:
        found = reranker.predict([(question, own) for own in windows], show_progress_bar=False)
        if found.ndim != 1:
            raise InputError(f"{model!r} gives several scores for a text. Name a reranker.")
        return list(found.tolist())

    return _best_windows(texts, reranker, scores, beside=len(_token_starts(question, reranker)))


def distance(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    """One minus the cosine; exactly 0 for equal vectors."""
    a, b = one.astype(np.float64), other.astype(np.float64)
    return float(np.sum((a / np.linalg.norm(a) - b / np.linalg.norm(b)) ** 2) / 2)


@cache
def load_model(name: str, *, cross: bool = False) -> Any:
    """The sentence encoder, or the cross-encoder, with this hub id or in this folder."""
    try:
        from sentence_transformers import CrossEncoder, SentenceTransformer
        from transformers.utils import logging
    except ModuleNotFoundError:
        raise InputError(f"{name} needs torch. Install whichfacts, not whichfacts-prune.") from None

    logging.disable_progress_bar()
    kind = CrossEncoder if cross else SentenceTransformer
    for local in (True, False):  # from disk first, so that it works offline and starts at once
        try:
            return kind(name, local_files_only=local)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
    if cross:
        raise InputError(
            f"Cannot load the cross-encoder {name!r}: {cause} Check its hub id or folder, and the "
            "connection."
        )
    raise InputError(
        f"Cannot load the encoder {name!r}: {cause} Name {', '.join(ENCODERS)}, a "
        "Sentence-Transformers id or folder, or none."
    )


@lru_cache(maxsize=_REMEMBERED)
def _word_vector(name: str, word: str) -> NDArray[np.float32]:
    tokenizer, table, centre = _pieces(name)
    ids = tokenizer.encode(word, add_special_tokens=False).ids
    vector = (table[ids] - centre).sum(axis=0)
    return np.asarray(vector / (np.linalg.norm(vector) or 1), dtype=np.float32)


@cache
def _pieces(name: str) -> tuple[Any, NDArray[np.float32], NDArray[np.float32]]:
    """The tokenizer, a vector for each word piece, and their mean. They are read without torch."""
    from safetensors import safe_open
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_model_file(name, "tokenizer.json"))
    tokenizer.no_padding()
    with safe_open(_model_file(name, "model.safetensors"), "numpy") as weights:
        tables = [key for key in list(weights.keys()) if key.endswith("word_embeddings.weight")]
        if not tables:
            raise InputError(f"{name!r} has no table of words. Name one like {DEFAULT_ENCODER}.")
        table = weights.get_tensor(tables[0]).astype(np.float32)
    return tokenizer, table, table.mean(axis=0)


def _model_file(name: str, file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(name, file).is_file():
        return str(Path(name, file))
    try:
        cached = try_to_load_from_cache(name, file)
        return cached if isinstance(cached, str) else hf_hub_download(name, file)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot load the encoder {name!r}, whose {file} is needed: {cause} Check its hub id "
            "or folder, and the connection."
        ) from None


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


def _best_windows(
    texts: Sequence[str], model: Any, score: Callable[[list[str]], list[float]], beside: int = 0
) -> list[float]:
    """Each text's highest score, over windows that leave the model room for `beside` tokens."""
    if not model.max_seq_length:
        return score(list(texts))
    # Of a pair that is too long, the longer text is cut, so a window always gets half.
    room = max(model.max_seq_length - beside, model.max_seq_length // 2) - _SPARE_TOKENS
    windows = [_windows(text, model, room, int(room * _OVERLAP)) for text in texts]
    scores = iter(score([window for own in windows for window in own]))
    return [max(islice(scores, len(own))) for own in windows]


def _windows(text: str, model: Any, room: int, overlap: int) -> list[str]:
    """The fewest windows of one size, up to `room` tokens, that cover `text` with `overlap`."""
    if len(text.encode(errors="replace")) <= room:
        return [text]
    cuts = [0, *_token_starts(text, model)[1:], len(text)]
    tokens = len(cuts) - 1
    span = max(tokens - overlap, 1)
    n = ceil(span / (room - overlap))
    return [
        text[cuts[span * i // n] : cuts[min(span * (i + 1) // n + overlap, tokens)]]
        for i in range(n)
    ]


def _token_starts(text: str, model: Any) -> list[int]:
    encoding = model.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, truncation=False, verbose=False
    )
    return [start for start, _ in encoding["offset_mapping"]]


def _equal_parts(text: str, model: Any) -> list[str]:
    if not model.max_seq_length:
        return [text]
    return _windows(text, model, model.max_seq_length - _SPARE_TOKENS, overlap=0)
