"""Training examples from labelled problems, and fitting a selector to them.

A route's probability is the softmax of its score among its problem's routes. The fit makes the
right routes likely together, so that where answers leave several, the consistent one wins.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product
from random import Random
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import block_diag, csr_array

from whichfacts.core.encoders import Encoder
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.items import phrase
from whichfacts.core.text import contains, is_short, terms, words
from whichfacts.selectors.baselines import Candidates
from whichfacts.selectors.features import (
    PASSAGE_WEIGHTS,
    ROUTE_VECTOR,
    ROUTE_WEIGHTS,
    RouteFeatures,
    passage_features,
)
from whichfacts.selectors.learned import Learned, RowDigests, cues, parts, question_digest, traits
from whichfacts.selectors.recall import gold_among, states
from whichfacts.selectors.routes import Scores
from whichfacts.selectors.sentence_features import WEIGHTS, SentenceFeatures

_BEAM = 80  # wide, since the scores that should guide the search are yet to be learned
_SHARPNESS = 12  # a route whose F1 is 10% short of the best is about a quarter as right
_FEATURE_PENALTY = 1.0  # on the squared distance from the weights of `paths`
_PAIR_PENALTY = 0.3
_PLAUSIBLE = 0.5  # a pair gets a weight only if some route that is this right has it
_NEGLIGIBLE = 0.005
_ITERATIONS = 100


@dataclass(frozen=True)
class RouteExample:
    """A problem's routes as a learner sees them.

    Attributes:
        cues: For each entity, those of the routes that start there.
        starts, features, traits, rightness: One for each route. The best have a rightness of 1.
    """

    problem: Problem
    label: Literal["evidence", "answers"]
    vocabulary: frozenset[str]
    cues: list[list[str]]
    starts: list[int]
    features: Scores
    traits: list[list[str]]
    rightness: Scores


@dataclass(frozen=True)
class PassageExample:
    """A problem's passages as a learner sees them: each one's features, and whether it is right."""

    problem: Problem
    label: Literal["evidence", "answers"]
    features: Scores
    rightness: Scores


@dataclass(frozen=True)
class SentenceExample:
    """A problem's sentences as a learner sees them.

    Attributes:
        holders: A row for each thing that must be kept, which marks the sentences that have it.
        others: For each, the rest of the evidence, which it need not beat.
    """

    problem: Problem
    label: Literal["evidence", "answers"]
    features: Scores
    holders: csr_array
    others: csr_array


Example = RouteExample | PassageExample | SentenceExample


def route_example(problem: Problem, encoder: Encoder | None) -> RouteExample | None:
    """From gold evidence, or else from answers. None if no route leads to either."""
    triples = [fact for fact in problem.facts if not fact.is_passage]
    if not triples:
        return None
    features = RouteFeatures(problem.question, triples, problem.anchors, encoder)
    routes, _ = features.network.search(features.scores, _BEAM)
    gold = set().union(*gold_among(problem.gold, triples))
    if gold:
        fits = np.array([_f1(route.facts, gold) for route in routes])
    else:
        answers = _answer_nodes(problem, features)
        fits = np.array([_f1(route.ends, answers) for route in routes])
    if not fits.any():
        return None
    return RouteExample(
        problem,
        "evidence" if gold else "answers",
        frozenset(features.vocabulary),
        [cues(features, entity) for entity in range(len(features.mentions))],
        [route.entities[0] for route in routes],
        features.of(routes),
        [[trait for part in parts(route) for trait in traits(features, part)] for route in routes],
        (fits / fits.max()) ** _SHARPNESS,
    )


def _answer_nodes(problem: Problem, features: RouteFeatures) -> set[str]:
    """The nodes that are an answer or, failing that, that an answer names and the question not."""
    nodes, answers = features.network.exits, {words(answer) for answer in problem.answers}
    return {node for node in nodes if words(node) in answers} or {
        node
        for node in nodes
        if any(contains(answer, node) for answer in problem.answers)
        and not contains(problem.question, node)
    }


def _f1(found: set[int] | set[str], wanted: set[int] | set[str]) -> float:
    return 2 * len(found & wanted) / (len(found) + len(wanted))


def passage_example(problem: Problem) -> PassageExample | None:
    """From gold passages, or else from those that hold an answer. None if that is all or none."""
    passages = [fact for fact in problem.facts if fact.is_passage]
    gold = set().union(*gold_among(problem.gold, passages))
    if problem.gold:
        right = [index in gold for index in range(len(passages))]
    else:
        right = [any(states([p], a, problem.question) for a in problem.answers) for p in passages]
    if all(right) or not any(right):
        return None
    ones = [1] * len(passages)
    candidates = Candidates(problem.question, passages, len(passages), ones, ones, Random(0))
    features, rightness = passage_features(candidates), np.array(right, float)
    return PassageExample(problem, "evidence" if gold else "answers", features, rightness)


def sentence_example(
    problem: Problem, weights: Mapping[str, float] = WEIGHTS
) -> SentenceExample | None:
    """From gold evidence, or else from a short answer or each term of a long one."""
    features = SentenceFeatures(problem.question, problem.facts)
    sentences = [Fact.passage(sentence) for sentence in features.sentences]
    short = list(filter(is_short, problem.answers))
    if problem.gold:
        holders = [_of_evidence(gold, problem, features) for gold in problem.gold]
    elif short:
        holders = [[i for i, s in enumerate(sentences) if any(states([s], a, "") for a in short)]]
    else:
        news = sorted(terms(" ".join(problem.answers)) - features.asked)
        holders = [[i for i, own in enumerate(features.terms) if term in own] for term in news]
    holders = [own for own in holders if 0 < len(own) < len(sentences)]
    if not holders:
        return None
    evidence = set().union(*holders) if problem.gold else set()
    others = [sorted(evidence.difference(own)) for own in holders]
    return SentenceExample(
        problem,
        "evidence" if problem.gold else "answers",
        features.matrix(weights),
        _ones(holders, len(sentences)),
        _ones(others, len(sentences)),
    )


def _of_evidence(gold: Fact, problem: Problem, features: SentenceFeatures) -> list[int]:
    """The sentences that `gold` is. Of a whole fact, any will do."""
    (facts,), said = gold_among([gold], problem.facts), phrase(gold.description)
    within = np.flatnonzero(np.isin(features.owner, list(facts))).tolist()
    texts = {index: phrase(features.sentences[index]) for index in within}
    return [index for index, text in texts.items() if said in text or text in said]


def fit(examples: Sequence[Example], encoder: str | None = None) -> Learned:
    """The selector that best explains `examples`."""
    of_routes = [example for example in examples if isinstance(example, RouteExample)]
    of_passages = [example for example in examples if isinstance(example, PassageExample)]
    of_sentences = [example for example in examples if isinstance(example, SentenceExample)]
    weights, pairs = _fit_routes(of_routes) if of_routes else (dict(ROUTE_WEIGHTS), {})
    return Learned(
        weights,
        pairs,
        frozenset().union(*(example.vocabulary for example in of_routes)),
        frozenset(question_digest(example.problem.question) for example in examples),
        encoder,
        fit_passages(of_passages, PASSAGE_WEIGHTS) if of_passages else None,
        frozenset(RowDigests.of(example.problem) for example in examples),
        fit_sentences(of_sentences, WEIGHTS) if of_sentences else None,
    )


def fit_sentences(
    examples: Sequence[SentenceExample],
    prior: Mapping[str, float],
    penalty: float = _FEATURE_PENALTY,
) -> dict[str, float]:
    """Weights near `prior` under which a likely sentence has each thing that must be kept."""
    features = np.vstack([example.features for example in examples])
    holders = csr_array(block_diag([example.holders for example in examples]))
    others = csr_array(block_diag([example.others for example in examples]))
    things = np.array([example.holders.shape[0] for example in examples])
    sizes = [len(example.features) for example in examples]
    shares = (1 / things).repeat(things)
    starts, firsts = np.cumsum([0, *sizes[:-1]]), np.cumsum([0, *things[:-1]])
    start = np.array(list(prior.values()), dtype=np.float64)

    def loss(change: Scores) -> tuple[float, Scores]:
        scores = features @ (start + change)
        odds = np.exp((scores - np.maximum.reduceat(scores, starts).repeat(sizes)).clip(min=-500))
        of_holders = holders @ odds
        of_all = np.maximum(
            np.add.reduceat(odds, starts).repeat(things) - others @ odds, of_holders
        )
        down, up = shares / of_all, shares / of_holders
        slope = odds * (np.add.reduceat(down, firsts).repeat(sizes) - down @ others - up @ holders)
        value = shares @ np.log(of_all / of_holders) + penalty * change @ change / 2
        return float(value), slope @ features + penalty * change

    change = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B").x
    return dict(zip(prior, (start + change).round(3).tolist(), strict=True))


def fit_passages(
    examples: Sequence[PassageExample], prior: Mapping[str, float]
) -> dict[str, float]:
    """Weights near `prior` under which each right passage stands out from the wrong ones."""
    contests = [
        np.vstack([right, example.features[example.rightness == 0]])
        for example in examples
        for right in example.features[example.rightness > 0]
    ]
    features, start = np.vstack(contests), np.array(list(prior.values()), dtype=np.float64)
    rightness = [np.eye(1, len(contest))[0] for contest in contests]

    def loss(change: Scores) -> tuple[float, Scores]:
        value, slope = log_loss(features @ (start + change), rightness)
        penalty = _PAIR_PENALTY * float(change @ change) / 2
        return value + penalty, slope @ features + _PAIR_PENALTY * change

    change = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B").x
    return dict(zip(prior, (start + change).round(3).tolist(), strict=True))


def _fit_routes(
    examples: Sequence[RouteExample],
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """The weights of the features, and those of the pairs by trait and cue."""
    pairs = _plausible_pairs(examples)
    by_route, by_pair = _design(examples, pairs)
    features = np.vstack([example.features for example in examples])
    prior, rightness = ROUTE_VECTOR, [example.rightness for example in examples]
    penalties = np.repeat([_FEATURE_PENALTY, _PAIR_PENALTY], [len(prior), len(pairs)])

    def loss(change: Scores) -> tuple[float, Scores]:
        of_features, of_pairs = np.split(change, [len(prior)])
        scores = features @ (prior + of_features) + by_route @ (by_pair @ of_pairs)
        value, slope = log_loss(scores, rightness)
        gradient = np.concatenate([slope @ features, slope @ by_route @ by_pair])
        return value + float(penalties @ change**2) / 2, gradient + penalties * change

    start, options = np.zeros(len(penalties)), {"maxiter": _ITERATIONS, "ftol": 1e-5}
    change = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    for (cue, trait), weight in sorted(zip(pairs, change[len(prior) :].tolist(), strict=True)):
        if abs(weight) >= _NEGLIGIBLE:
            weights[trait][cue] = round(weight, 3)
    fitted = (prior + change[: len(prior)]).round(3).tolist()
    return dict(zip(ROUTE_WEIGHTS, fitted, strict=True)), dict(weights)


def log_loss(scores: Scores, rightness: Sequence[Scores]) -> tuple[float, Scores]:
    """Minus the log-probability of the right choices, and its slope in each score.

    Args:
        rightness: For each example, that of its choices. `scores` has them all in a row.
    """
    sizes = list(map(len, rightness))
    starts = np.cumsum([0, *sizes[:-1]])
    odds = np.exp((scores - np.maximum.reduceat(scores, starts).repeat(sizes)).clip(min=-500))
    right = odds * np.concatenate(rightness)
    of_all, of_right = np.add.reduceat(odds, starts), np.add.reduceat(right, starts)
    slope = odds / of_all.repeat(sizes) - right / of_right.repeat(sizes)
    return float(np.log(of_all / of_right).sum()), slope


def _plausible_pairs(examples: Sequence[RouteExample]) -> dict[tuple[str, str], int]:
    """A number for each pair of a cue and a trait that deserves a weight."""
    found = (
        pair
        for example in examples
        for route in np.flatnonzero(example.rightness >= _PLAUSIBLE)
        for pair in product(example.cues[example.starts[route]], example.traits[route])
    )
    return dict(zip(dict.fromkeys(found), count()))


def _design(
    examples: Sequence[RouteExample], pairs: Mapping[tuple[str, str], int]
) -> tuple[csr_array, csr_array]:
    """Two matrices whose product says which pairs each route has.

    Between them stands each trait as seen from one entity of one problem. Many routes share it,
    so the two are far smaller than their product.
    """
    seen: dict[tuple[int, int, str], int] = {}
    by_route = [
        [seen.setdefault((number, start, trait), len(seen)) for trait in traits]
        for number, example in enumerate(examples)
        for start, traits in zip(example.starts, example.traits, strict=True)
    ]
    by_pair = [
        [pairs[cue, trait] for cue in examples[number].cues[start] if (cue, trait) in pairs]
        for number, start, trait in seen
    ]
    return _ones(by_route, len(seen)), _ones(by_pair, len(pairs))


def _ones(rows: Sequence[Sequence[int]], width: int) -> csr_array:
    columns = np.array([column for row in rows for column in row], dtype=np.int64)
    offsets = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(columns)), columns, offsets), shape=(len(rows), width))
