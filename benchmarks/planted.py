"""Simulated studies whose true recovery is known exactly.

An output is a unit vector. Its graph part lies on the line from the no-graph output (0) to the
full-graph one (1), and its noise is independent between replicates, so a condition's expected
distance is linear in its place on that line: its true recovery is the mean place.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from whichfacts.core.trials import KEY, Trials
from whichfacts.metrics import METRICS

LEXICAL = [name for name, m in METRICS.items() if not (m.needs_encoder or m.is_judged)]
Shape = Callable[[np.random.Generator, float, int], np.ndarray]
"""Draws each problem's place on the line, with a given mean."""

FULL_FACTS = 16
REPLICATES = 2


def graded(rng: np.random.Generator, mean: float, n: int) -> np.ndarray:
    """Every problem recovers some of the effect."""
    return rng.beta(8 * mean, 8 * (1 - mean), n) if 0 < mean < 1 else np.full(n, mean)


def all_or_nothing(rng: np.random.Generator, mean: float, n: int) -> np.ndarray:
    """A problem has the fact that it needs, or lacks it."""
    return (rng.random(n) < mean).astype(float)


def planted_trials(
    rng: np.random.Generator,
    recoveries: Mapping[str, float],
    n: int,
    shape: Shape = graded,
    gap: float = 0.15,
    floor: float = 0.25,
    width: int = 16,
) -> Trials:
    """A study of `n` problems with the baseline and `recoveries`, the truth for each condition.

    The default gap and floor are about those of a 360M model under MiniLM. The lexical scores
    are sixteenths, so they tie often; `answer_match` is right as often as the place says.
    """
    recoveries = {"none": 0.0, "full": 1.0, **recoveries}
    places = np.stack([shape(rng, mean, n) for mean in recoveries.values()])[..., None]
    places = np.broadcast_to(places, (len(recoveries), n, REPLICATES))
    gaps = np.minimum(rng.gamma(4, gap / 4, (n, 1)) / (1 - floor), 1)
    topic, graph = np.moveaxis(np.linalg.qr(rng.normal(size=(n, width, 2)))[0], -1, 0)
    along = (1 - gaps * (1 - places))[..., None]  # the cosine to the full-graph output
    signal = along * topic[:, None] + np.sqrt(1 - along**2) * graph[:, None]
    noise = _unit(rng.normal(size=(*places.shape, width)))
    vectors = np.concatenate([np.sqrt(1 - floor) * signal, np.sqrt(floor) * noise], axis=-1)

    keys = [["planted"], [f"p{i:05}" for i in range(n)], list(recoveries), range(1, REPLICATES + 1)]
    table = pd.MultiIndex.from_product(keys, names=KEY).to_frame(index=False)
    place = places.transpose(1, 0, 2).ravel()
    outputs = np.char.add("output ", np.arange(len(table)).astype(str)).tolist()
    facts = np.tile(np.repeat([_facts(name) for name in recoveries], REPLICATES), n)
    ease = np.repeat(rng.uniform(0.1, 0.4, n), len(recoveries) * REPLICATES)
    columns = {
        **{"status": "ok", "truncated": False, "shown": "", "output": outputs},
        **{"n_facts": facts, "context_tokens": 20 * facts, "context_chars": 90 * facts},
        "prompt_hash": outputs,
        **{m: rng.binomial(16, ease + 2 * gap * place) / 16 for m in LEXICAL},
        **{name: np.nan for name, metric in METRICS.items() if metric.needs_encoder},
        "answer_match": (rng.random(len(table)) < place).astype(float),
    }
    flat = vectors.transpose(1, 0, 2, 3).reshape(len(table), -1).astype(np.float32)
    table = pd.concat([table, pd.DataFrame(columns)], axis=1)
    return Trials(table, embeddings=dict(zip(outputs, flat, strict=True)))


def _facts(condition: str) -> int:
    if condition.startswith("keep:"):
        return int(condition.split(":")[2].split("+")[0])
    return 0 if condition.startswith("none") else FULL_FACTS


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
