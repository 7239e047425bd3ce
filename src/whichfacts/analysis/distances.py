"""Cosine distances between outputs, from arrays of unit vectors in which NaN means no output."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.stats import Floats
from whichfacts.core.text import terms

Vectors = NDArray[np.float32]
Embed = Callable[[Any], Vectors]
"""From an output, or None for no output, to its unit vector."""

_LEXICAL_WIDTH = 2048

# Vectors are single precision, so equal texts would otherwise lie up to 1e-7 apart.
_SAME = 1e-5


def stored(embeddings: Mapping[str, Vectors]) -> Embed:
    """Looks vectors up in `embeddings`, which is not empty."""
    absent = np.full_like(next(iter(embeddings.values())), np.nan)
    return lambda text: embeddings.get(text, absent)


def lexical(text: str | None) -> Vectors:
    """A hashed set of terms: the stand-in where a study had no encoder."""
    if text is None:
        return np.full(_LEXICAL_WIDTH, np.nan, dtype=np.float32)
    slots = list({zlib.crc32(term.encode()) % _LEXICAL_WIDTH for term in terms(text) or [""]})
    vector = np.zeros(_LEXICAL_WIDTH, dtype=np.float32)
    vector[slots] = len(slots) ** -0.5
    return vector


def vectors(texts: NDArray[Any], embed: Embed) -> Vectors:
    """An array of texts with one more axis, for their vectors."""
    return np.array([embed(text) for text in texts.flat]).reshape(*texts.shape, -1)


def same_distance(a: Vectors, b: Vectors) -> Floats:
    """For each problem and replicate, the distance between the two outputs."""
    return _distance(np.einsum("prd,prd->pr", a, b))


def cross_distance(a: Vectors, b: Vectors) -> Floats:
    """For each problem, the mean distance between outputs of different replicates."""
    different = ~np.eye(a.shape[1], dtype=bool)
    return mean_of(_distance(np.einsum("prd,psd->prs", a, b)[:, different]))


def within_and_between(conditions: Iterable[Vectors]) -> tuple[Floats, Floats]:
    """For each problem, the mean distance across conditions, and to other problems' outputs.

    The mean cosine among unit vectors follows from their sum, so no pair is ever visited.
    """
    totals: Any = 0.0
    counts: Any = 0
    for block in conditions:
        totals = totals + np.nan_to_num(block).astype(float)
        counts = counts + np.isfinite(block[..., 0])
    with np.errstate(invalid="ignore", divide="ignore"):
        pairs = np.where(counts > 1, counts * (counts - 1), np.nan)
        within = mean_of(_distance(((totals**2).sum(axis=-1) - counts) / pairs))
        centres = totals.sum(axis=1) / counts.sum(axis=1)[:, None]
        others = np.nansum(centres, axis=0) - centres
        between = _distance((centres * others).sum(axis=1) / (counts.any(axis=1).sum() - 1))
    return within, between


def mean_of(values: NDArray[Any], axis: int = -1) -> Floats:
    """The mean of the values that are not NaN; NaN, without a warning, where there is none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        mean: Floats = np.where(known, values, 0.0).sum(axis=axis) / known.sum(axis=axis)
    return mean


def _distance(cosines: NDArray[Any]) -> Floats:
    distances = 1.0 - cosines.astype(float)
    return np.where(distances < _SAME, 0.0, distances)
