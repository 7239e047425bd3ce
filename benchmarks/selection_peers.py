"""What `selection.py` compares with. Models' scores are kept on disk, and so computed once."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from whichfacts.core.encoders import Encoder
from whichfacts.core.hashing import digest
from whichfacts.selectors.baselines import (
    Candidates,
    Selector,
    by_score,
    dense_scores,
    rerank_scores,
    spelled_out,
)

EDGE_COST = 0.5
PRIZED = ((3, 5), (3, 3), (5, 5), (2, 2), (1, 1), (8, 8))
"""How many nodes and edges get a prize. The first is G-Retriever's own setting."""


def stored(folder: Path, compute: Callable[[Candidates], list]) -> Callable[[Candidates], list]:
    """`compute`, run only on candidates that it has not met."""

    def lookup(candidates: Candidates) -> list:
        facts = [fact.to_json() for fact in candidates.facts]
        path = folder / f"{compute.__name__}-{digest(candidates.question, facts)}.json"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(compute(candidates)))
        return json.loads(path.read_text())

    return lookup


def dense(candidates: Candidates) -> list[float]:
    return dense_scores(candidates)


def rerank(candidates: Candidates) -> list[float]:
    return rerank_scores(candidates)


def parts(candidates: Candidates) -> list[list[float]]:
    """The question's cosine with each node and with each edge's text."""
    edges = [fact.description or spelled_out(fact.relation) for fact in candidates.facts]
    nodes = [node.replace("_", " ") for node in _nodes(candidates)]
    question = Encoder().remembered([candidates.question.replace("_", " ")])[0]
    return [(Encoder().remembered(texts) @ question).tolist() for texts in (nodes, edges)]


def _nodes(candidates: Candidates) -> list[str]:
    return sorted({end for fact in candidates.facts for end in (fact.subject, fact.node)})


def steiner_tree(candidates: Candidates, cosines: list, nodes: int, edges: int) -> list[int]:
    """G-Retriever's subgraph (He et al. 2024, section 5.3), as indices into the facts."""
    from pcst_fast import pcst_fast

    number = {node: i for i, node in enumerate(_nodes(candidates))}
    prizes = [0.0] * len(number)
    for rank, node in enumerate(by_score(cosines[0])[:nodes]):
        prizes[node] = nodes - rank
    rounded = [round(cosine, 5) for cosine in cosines[1]]
    best = sorted(set(rounded), reverse=True)[:edges]
    worth = {cosine: (edges - rank) / rounded.count(cosine) for rank, cosine in enumerate(best)}
    links, costs, owners = [], [], []
    for index, fact in enumerate(candidates.facts):
        start, end = number[fact.subject], number[fact.node]
        gain = worth.get(rounded[index], 0) - EDGE_COST
        # An edge that is worth more than it costs becomes a prized node between its ends.
        own = [(start, len(prizes)), (len(prizes), end)] if gain > 0 else [(start, end)]
        prizes += [gain] * (gain > 0)
        links += own
        costs += [max(-gain, 0)] * len(own)
        owners += [index] * len(own)
    _, chosen = pcst_fast(np.array(links), np.array(prizes), np.array(costs), -1, 1, "gw", 0)
    return list(dict.fromkeys(owners[link] for link in chosen))


def peers(folder: Path) -> dict[str, Selector]:
    """The encoder and cross-encoder baselines and the Steiner tree, by name."""
    cosines, relevances, of_parts = (stored(folder, each) for each in (dense, rerank, parts))

    def steiner(candidates: Candidates) -> list[int]:
        """The largest tree that fits, with what is left of the budget filled as `dense` would."""
        trees = [steiner_tree(candidates, of_parts(candidates), *prized) for prized in PRIZED]
        fitting = [t for t in trees if sum(candidates.costs[i] for i in t) <= candidates.budget]
        return [*max(fitting, key=len, default=[]), *by_score(cosines(candidates))]

    return {
        "dense": lambda candidates: by_score(cosines(candidates)),
        "rerank": lambda candidates: by_score(relevances(candidates)),
        "steiner": steiner,
    }
