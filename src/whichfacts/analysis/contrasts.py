"""Paired contrasts, and the families within which their p-values are corrected."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from math import nan

from whichfacts.analysis.result import Contrast
from whichfacts.analysis.runs import GOLD, REFERENCE, SHOWN, Runs
from whichfacts.core.stats import Floats, benjamini_hochberg, holm, sign_flip_p

Pair = tuple[str, str]

GAIN = "full - none"
"""Where models are compared, this stands for what each gains from the graph."""

_LEXICAL = (*SHOWN, *REFERENCE, "novel_ref", *GOLD)
_EDITS = ("distance", "ktc_ref", "answer_match")


def families(runs: Runs) -> dict[str, tuple[list[Pair], Sequence[str]]]:
    """The pairs and the metrics of each family. All are fixed before any score is seen."""

    def against_full(pattern: str) -> list[Pair]:
        return [(name, "full") for name, *_ in runs.matching(pattern)]

    based = [(base, name) for name, base in runs.matching(r"(.+)\+(?:random|shuffled)")]
    controls = [("full", "none"), ("full", "random"), ("full", "shuffled"), *based]
    structure = [("sparse", "medium"), ("sparse", "dense"), ("t1", "t3"), ("2hop", "full_path")]
    positions = [("knockout:bridge:*", f"knockout:{to}:*") for to in ("peripheral", "random")]
    relevance = [("contradiction:high:*", f"contradiction:{to}:*") for to in ("low", "random")]
    naming = [("renamed", "full"), ("renamed", "renamed+none"), ("none", "renamed+none")]
    return {
        "controls": (controls, _LEXICAL),
        "structure": (structure, _LEXICAL),
        "necessity": (against_full("entity_only|relation_skeleton|targeted"), _LEXICAL),
        "roles": (against_full(r"knockout_role:[^+]+"), _EDITS),
        "positions": (positions, ("d_sem", "trr", "ktc_ref")),
        "contradiction": (relevance, ("d_sem", "trr_ref", "adopted")),
        "heldout": (against_full("heldout:.+"), ("rfs", "rfs_ref", "mech_int")),
        "renamed": (naming, ("trr_ref", "ktc_ref", *GOLD)),
        "distractors": (against_full(r"distractors:\d+"), _EDITS),
        "requested": (list(runs.options.contrasts), ("distance", *_LEXICAL)),
    }


def study_contrasts(models: Sequence[Runs]) -> Iterator[Contrast]:
    """Every family of every model, and then the models against each other."""
    for runs in models:
        for family, (pairs, metrics) in families(runs).items():
            yield from corrected(between_conditions(runs, pairs, metrics, family))
    yield from corrected(between_models(models, ("full", GAIN), (*REFERENCE, *GOLD)))


def between_conditions(
    runs: Runs, pairs: Iterable[Pair], metrics: Iterable[str], family: str
) -> Iterator[Contrast]:
    """The uncorrected contrast of each pair that was run, on each metric."""
    for (a, b), metric in product(pairs, metrics):
        if runs.has(a, b):
            differences = runs.scores(metric, a) - runs.scores(metric, b)
            yield _contrast(runs, metric, a, b, differences, family)


def between_models(
    models: Sequence[Runs], conditions: Iterable[str], metrics: Iterable[str]
) -> Iterator[Contrast]:
    """The uncorrected contrast of each pair of models, on the problems that both answered."""
    for (a, b), condition, metric in product(combinations(models, 2), conditions, metrics):
        first, second = (
            runs.gain(metric, "full") if condition == GAIN else runs.scores(metric, condition)
            for runs in (a, b)
        )
        contrast = _contrast(a, metric, a.model, b.model, first - second, "models")
        yield replace(contrast, model=f"{a.model} vs {b.model}", condition=condition)


def corrected(family: Iterable[Contrast]) -> list[Contrast]:
    """The contrasts that have any paired problem, with Holm's and BH's p-values among them."""
    tested = [contrast for contrast in family if contrast.n]
    p = [contrast.p for contrast in tested]
    rows = zip(tested, holm(p), benjamini_hochberg(p), strict=True)
    return [replace(contrast, p_holm=strict, p_bh=bh) for contrast, strict, bh in rows]


def _contrast(
    runs: Runs, metric: str, a: str, b: str, differences: Floats, family: str
) -> Contrast:
    delta, p = runs.interval(differences), sign_flip_p(differences, runs.options.seed)
    return Contrast(
        runs.model, metric, a, b, delta.n, delta.value, delta.low, delta.high, p, nan, nan, family
    )
