"""Trials of planted subjects, made without Inspect or a model.

The conditions and the lexical scores are the real ones. A subject is a function from what it is
shown to its output, and a text is embedded as its bag of words.
"""

import zlib
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from whichfacts.analysis.graph_use import with_graph_blind
from whichfacts.core.conditions import Condition
from whichfacts.core.domain import Corpus, Domain, Relation, Role
from whichfacts.core.errors import NotApplicable
from whichfacts.core.facts import ROOT, Problem
from whichfacts.core.hashing import digest, rng_for
from whichfacts.core.prompts import context_tokens, line
from whichfacts.core.trials import COLUMNS, DETAILS, KEY, Trials
from whichfacts.data.problems import facts_from_fields
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.steps import apply
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import Case, Rubric, agreement

SIZES = (1, 2, 4, 8)
ROLES = ("system", "component", "failure", "intervention", "mechanism", "property", "outcome")
QUICK = (
    *("none", "full", "random"),
    *(f"keep:{s}:{k}" for s, k in product(("semantic", "novelty", "random"), SIZES)),
)
PAPER = (
    *QUICK,
    *("sparse", "medium", "dense", "t1", "t3", "2hop", "full_path", "shuffled", "targeted"),
    *map("+".join, product(("2hop", "full_path"), ("sparse", "medium", "dense"), ("t1", "t3"))),
    *("entity_only", "relation_skeleton"),
    *(f"keep:{s}:{k}" for s, k in product(("degree", "betweenness", "pagerank"), SIZES)),
    *(f"remove:{s}:{k}" for s, k in product(("semantic", "novelty", "random"), SIZES)),
    *(f"knockout:{p}:{k}" for p, k in product(("bridge", "peripheral", "random"), (1, 2, 3))),
    *(f"knockout_role:{role}" for role in ROLES),
    *(f"contradiction:{r}:{k}" for r, k in product(("high", "low", "random"), (1, 2, 4))),
    *("heldout:outcome", "heldout:outcome+keep:semantic:8"),
    *(f"{c}+sampled" for c in ("none", "full", "random", "keep:semantic:4", "keep:semantic:8")),
)

_SUBJECTS = (ROOT, ROOT, ROOT, *(f"the {role}" for role in ROLES[2:-1]))
DOMAIN = Domain(
    name="simulated",
    prompt="Facts:\n{facts}\n\nProblem: {question}",
    relations=(
        *(
            Relation(f"has {role}", role, "has", f"leads to {role}", (), subject, f"the {role}")
            for role, subject in zip(ROLES, _SUBJECTS, strict=True)
        ),
        Relation("has keyword", "concept", "has", "is tagged", subject=""),
    ),
    roles={role: Role(cues=(role,)) for role in ROLES} | {"concept": Role()},
    outcome_role="outcome",
    coverage_roles=("mechanism", "intervention"),
)


def invented(rng, n):
    """`n` words that mean nothing."""
    return [
        "".join(rng.choice("bdgklmnprtvz") + rng.choice("aou") for _ in range(4)) for _ in range(n)
    ]


def make_problem(index, keywords=9):
    """A chain of fields with keywords. The intervention and the mechanism are the longest."""
    rng = rng_for("problem", index)
    lengths = dict(zip(ROLES, (2, 2, 4, 8, 9, 3, 4), strict=True))
    fields = {role: " ".join(invented(rng, n)) for role, n in lengths.items()}
    values = {f"has {role}": [text] for role, text in fields.items()}
    values["has keyword"] = [" ".join(invented(rng, 2)) for _ in range(keywords)]
    question = f"Why does the {fields['component']} of a {fields['system']} {fields['failure']}?"
    answer = " ".join(fields["intervention"].split()[:2])
    return Problem(f"p{index:04}", question, facts_from_fields(values, DOMAIN), (answer,), (ROOT,))


def needs_two(problem, facts, rng):
    """Repeats the intervention and the mechanism, whichever it is shown."""
    used = [fact for fact in facts if fact.role in ("intervention", "mechanism")]
    return " ".join([problem.question, *(f"{fact.role} {fact.object}" for fact in used)])


def needs_all(problem, facts, rng):
    """Repeats the first word of every fact."""
    return " ".join([problem.question, *(fact.object.split()[0] for fact in facts)])


def ignores_graph(problem, facts, rng):
    """Restates the question."""
    return f"To solve this, consider: {problem.question}"


def mostly_silent(problem, facts, rng):
    """Returns nothing four times in five."""
    return needs_two(problem, facts, rng) if rng.random() < 0.2 else ""


def noisy(subject, words=3):
    """`subject`, with up to `words` random words after each output."""
    return lambda problem, facts, rng: " ".join(
        [subject(problem, facts, rng), *invented(rng, rng.randint(0, words))]
    )


def embed(text, width=384):
    """The unit vector of a hashed bag of words."""
    codes = [zlib.crc32(word.encode()) % width for word in set(text.lower().split())]
    vector = np.bincount(codes, minlength=width).astype(np.float32)
    return vector / np.linalg.norm(vector)


def simulate(
    subjects=None,
    conditions=QUICK,
    problems=24,
    replicates=2,
    encoder=True,
    *,
    domain=DOMAIN,
    floor=False,
    metrics=METRICS,
    **fields,
):
    """The trials of a study.

    Args:
        subjects: Functions (problem, facts shown, rng) -> output, by model name.
        problems: How many to invent, or the problems themselves.
        floor: Whether the full graph has two replicates, whatever the others have.
        metrics: Those to score.
        fields: Further fields of `Trials`, such as `models` and `notices`.
    """
    subjects = subjects or {"sim/needs-two": noisy(needs_two)}
    if isinstance(problems, int):
        problems = map(make_problem, range(problems))
    corpus = Corpus(tuple(problems), domain)
    rubric = Rubric(cues=domain.cues, coverage_roles=domain.coverage_roles)
    rows, altered = [], {}
    for name, problem in product(conditions, corpus.problems):
        with suppress(NotApplicable):
            context = apply(Condition.parse(name), problem, corpus)
            least = 3 if context.sampled else 2 if floor and name == "full" else 1
            for row in _rows(name, problem, context, subjects, max(replicates, least)):
                case = Case(row["output"], context.facts, context.problem, rubric)
                rows.append(row | {m: METRICS[m].function(case) for m in metrics if case.text})
            altered[problem.id, name] = tuple(f for f in context.facts if f not in problem.facts)
    columns = [*COLUMNS, *METRICS]
    table = pd.DataFrame(rows, columns=columns).sort_values(KEY, ignore_index=True)
    table[DETAILS] = ""
    embeddings = {text: embed(text) for text in table.output.unique() if text and encoder}
    table["d_sem"] = _d_sem(table, embeddings)
    if "agrees" in metrics:
        table["agrees"] = agreement(table, {p.id: p for p in corpus.problems})
    signature = {"data": corpus.content_hash, "encoder": "bag-of-words" if encoder else None}
    defaults = {
        "origin": {"source": "simulated"},
        "rerun": ("--data", "demo"),
        "experiments": tuple(EXPERIMENTS.values()),
        "altered": altered,
        **fields,
    }
    trials = Trials(table, {p.id: p for p in corpus.problems}, embeddings, signature, **defaults)
    return with_graph_blind(trials, rubric)


def _rows(name, problem, context, subjects, replicates):
    for replicate in range(1, 1 + replicates):
        facts = context.ordered(replicate)
        prompt = context.prompt(DOMAIN.prompt, replicate)
        for model, subject in subjects.items():
            output = subject(context.problem, facts, rng_for(model, prompt, replicate))
            yield {
                **dict(zip(KEY, (model, problem.id, name, replicate), strict=True)),
                "status": "ok" if output else "empty",
                "truncated": False,
                "n_facts": len(facts),
                "context_tokens": context_tokens(facts, context.style),
                "context_chars": sum(len(line(fact, context.style)) + 1 for fact in facts),
                "prompt_hash": digest(prompt),
                "shown": " ".join(str(f.slot) for f in context.facts if f in problem.facts),
                "output": output,
            }


def _d_sem(table, embeddings):
    keys = list(zip(table.model, table.problem, table.replicate, strict=True))
    rows = list(zip(keys, table.condition, table.output, strict=True))
    full = {key: text for key, condition, text in rows if condition == "full"}
    return [
        max(0.0, 1 - float(embeddings[text] @ embeddings[full[key]]))
        if text in embeddings and full.get(key) in embeddings
        else np.nan
        for key, _, text in rows
    ]
