"""Models that read a battery graph in a known way, and which of the paper's claims each makes true.

Every reply has half of its question, and words and cues by chance, so that any change to a prompt
changes it, as a real model's does. A claim that is near its bar for a reader is in neither list.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache

from simulated import invented, simulate

from whichfacts.analysis.model_runs import ReportOptions, models_of
from whichfacts.analysis.replication import CLAIMS, scorecard
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.facts import ROOT, Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.trials import ModelFacts
from whichfacts.data.problems import facts_from_fields
from whichfacts.runs.plan import choose
from whichfacts.selectors.select import select

BATTERY = load_domain("battery")
PRESET = list(map(str, choose(BATTERY, "replication")))
CUES = {role: cues[-1] for role, cues in BATTERY.cues.items()}

_FIELDS = [relation for relation in BATTERY.relations if relation.kind]
_WORDS = (2, 2, 2, 4, 6, 9, 12, 3, 5)


def battery_row(seed, index):
    """As in real rows, the question has much of the first fields, and half of the keywords."""
    rng = rng_for("battery row", seed, index)
    fields = [invented(rng, rng.randint(n - n // 3, n + n // 3)) for n in _WORDS]
    keywords = [[rng.choice(rng.choice(fields)), *invented(rng, 1)] for _ in range(7)]
    asked = [*fields[0], *fields[1], *fields[3][:2], *fields[4][:3], *invented(rng, 6)]
    asked += [keyword[1] for keyword in keywords[:4]]
    values = {r.label: [" ".join(words)] for r, words in zip(_FIELDS, fields, strict=True)}
    values["has the keyword"] = list(map(" ".join, keywords))
    facts = facts_from_fields(values, BATTERY)
    return Problem(f"p{index:03}", " ".join(asked), facts, anchors=(ROOT,))


def _reply(problem, rng, read=(), roles=()):
    asked = [word for word in problem.question.split() if rng.random() < 0.5]
    taken = [word for fact in read for word in fact.content.split() if rng.random() < 0.9]
    cues = [cue for role, cue in CUES.items() if role in roles or rng.random() < 0.15]
    return " ".join([*asked, *taken, *cues, *invented(rng, rng.randint(1, 4))])


def graph_blind(problem, facts, rng):
    return _reply(problem, rng)


def reads_everything(problem, facts, rng):
    """It repeats any fact, and speaks of a role where the label fits the object."""
    return _reply(problem, rng, facts, {fact.role for fact in facts if fact in problem.facts})


def ignores_labels(problem, facts, rng):
    return _reply(problem, rng, facts)


def reads_two_roles(problem, facts, rng):
    """It goes by the labels, right or wrong."""
    read = [fact for fact in facts if fact.role in ("intervention", "mechanism")]
    return _reply(problem, rng, read, {fact.role for fact in read})


def reads_the_outcome(problem, facts, rng):
    return _reply(problem, rng, [fact for fact in facts if fact.role == "outcome"])


def reads_the_top(problem, facts, rng):
    """It takes only the eight facts that the paper's ranker puts first, true or falsified."""
    top = _top_eight(problem)
    falsified = [f for f in facts if f.edit == "false" and problem.facts[f.slot] in top]
    return _reply(problem, rng, [*(fact for fact in facts if fact in top), *falsified])


def reads_bridges(problem, facts, rng):
    """It dwells on the three fields from which most hangs, whatever their role."""
    hanging = Counter(fact.subject for fact in problem.facts if fact.subject != ROOT)
    bridges = [fact for fact in facts if fact.kind in dict(hanging.most_common(3))]
    echoes = (f"{fact.object.split()[0]}{end}" for fact in bridges for end in "bdgklmnprt")
    return " ".join([_reply(problem, rng, bridges), *echoes])


def needs_any_four(problem, facts, rng):
    """Any four of the problem's own facts bring the whole graph to mind."""
    reminded = sum(fact in problem.facts for fact in facts) >= 4
    return _reply(problem, rng, problem.facts if reminded else ())


def counts_facts(problem, facts, rng):
    """What it says depends on how many facts there are, and on no problem."""
    return " ".join([*invented(rng_for("count", len(facts)), 8), *invented(rng, 2)])


@cache
def _top_eight(problem):
    return {problem.facts[i] for i in select(problem, "semantic", Budget(8), BATTERY)}


@dataclass(frozen=True)
class Reader:
    """`true` and `false` are ids of claims. Claims about models are of it and its `family`."""

    reply: object
    true: str
    false: str
    family: str = ""
    size: int = 1


_ALWAYS = "uses_graph above_sampling_noise"
_ABOUT_USE = " ".join(claim.id for claim in CLAIMS if claim.of_graph_use)
READERS = {
    "graph-blind": Reader(graph_blind, "problem_dominates", f"uses_graph {_ABOUT_USE}"),
    "reads everything": Reader(
        reads_everything,
        f"{_ALWAYS} beats_shuffled sufficiency comprehensiveness outcome_held_out "
        "problem_dominates no_size_law",
        "beats_random not_entities_alone model_dependent",
        family="twins",
    ),
    "ignores labels": Reader(
        ignores_labels,
        f"{_ALWAYS} sufficiency comprehensiveness outcome_held_out problem_dominates",
        "beats_random beats_shuffled not_entities_alone",
        family="twins",
        size=2,
    ),
    "reads two roles": Reader(
        reads_two_roles,
        f"{_ALWAYS} not_entities_alone outcome_held_out role_over_topology problem_dominates "
        "model_dependent",
        "beats_random beats_shuffled compact no_size_law",
        family="law",
    ),
    "reads the top 8": Reader(
        reads_the_top,
        f"{_ALWAYS} beats_random sufficiency comprehensiveness compact not_entities_alone "
        "relevant_contradiction",
        "beats_shuffled",
        family="law",
        size=2,
    ),
    "reads the outcome": Reader(reads_the_outcome, "uses_graph", "outcome_held_out compact"),
    "reads bridges": Reader(reads_bridges, "uses_graph", "role_over_topology"),
    "needs any four": Reader(
        needs_any_four,
        f"{_ALWAYS} beats_random sufficiency compact any_selector",
        "comprehensiveness relevant_contradiction role_over_topology",
    ),
    "counts facts": Reader(counts_facts, "", f"uses_graph problem_dominates {_ABOUT_USE}"),
}


def planted_trials(seed=0, names=READERS, problems=32, conditions=PRESET):
    """The trials of `--preset replication`."""
    return simulate(
        {name: READERS[name].reply for name in names},
        conditions,
        [battery_row(seed, index) for index in range(problems)],
        replicates=1,
        domain=BATTERY,
        floor=True,
        metrics=("trr", "rfs", "ktc", "trr_ref", "ktc_ref"),
        models={name: ModelFacts(READERS[name].family, READERS[name].size) for name in names},
    )


def verdicts(trials):
    """By reader and claim."""
    models, found = models_of(trials, ReportOptions()), {}
    for runs in models:
        family = READERS[runs.model].family
        related = [other for other in models if family and READERS[other.model].family == family]
        found[runs.model] = {row.id: row.verdict for row in scorecard(runs, related, trials)}
    return found


def judged(name):
    """Each claim that is plainly true or false of a reader, with which."""
    reader = READERS[name]
    return dict.fromkeys(reader.true.split(), True) | dict.fromkeys(reader.false.split(), False)
