"""From a certificate to `budget.json`, once the service's function is seen to do as the run did."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import fsspec

from whichfacts.analysis.certificate import Certification
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.context_blocks import FINDERS, context_spans
from whichfacts.core.domain import domain_of, load_domain
from whichfacts.core.errors import InputError, tell
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.files import (
    BUDGET_FILE,
    SUPERSEDED,
    check_outputs,
    read_bytes,
    safe_name,
    write_atomic,
)
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import Turn, filled, read_template, render, searched, turns
from whichfacts.core.regions import Layout
from whichfacts.core.trials import ModelFacts, Trials
from whichfacts.report.wording import rounded_up, shareable
from whichfacts.selectors.budget_file import BudgetFile, Certificate, Pruner
from whichfacts.selectors.learned import read_learned
from whichfacts.selectors.pruning import cut_prompt
from whichfacts.selectors.select import is_learned

BY_ITEMS = Layout(finders=())


class Shipment(NamedTuple):
    """A budget file, and the line of Python that applies it from the same folder."""

    name: str
    content: bytes
    code: str


def shipments(analysis: Analysis) -> dict[str, Shipment]:
    """For each model that has a certified budget which can be applied today."""
    found: dict[str, Shipment] = {}
    for model, certification in analysis.certifications.items():
        chosen = certification.decision.certified
        if not (chosen and chosen.selection and analysis.trials.problems):
            continue
        try:
            pruner = _pruner(certification, chosen)
        except InputError as error:
            tell(f"note: No {BUDGET_FILE} is written for {model}. {error}")
            continue
        is_alone = len(analysis.certifications) == 1
        name = BUDGET_FILE if is_alone else f"budget-{safe_name(model)}.json"
        stored = BudgetFile(pruner, certificate_of(certification, chosen), pruner.probe())
        content = f"{json.dumps(stored.to_json(), indent=1)}\n".encode()
        found[model] = Shipment(name, content, _code(pruner, name))
    return found


def write_budget(out: str, name: str, content: bytes) -> None:
    """A service may be running on the file that is there, so a copy of that is kept."""
    path = f"{out}/{name}"
    check_outputs([path])
    filesystem, location = fsspec.url_to_fs(path)
    if filesystem.exists(location) and (earlier := read_bytes(path)) != content:
        write_atomic(f"{out}/{SUPERSEDED}/{digest(earlier.hex())[:8]}-{name}", earlier)
    write_atomic(path, content)


def _pruner(certification: Certification, chosen: Condition) -> Pruner:
    """Raises an `InputError` unless it keeps what the trials showed."""
    assert chosen.selection
    trials, (_, selector, budget) = certification.metric.trials, chosen.selection
    if selector in trials.changed_selectors:
        raise InputError(f"{selector} has changed since it was certified.")
    problems, flags = list(trials.problems.values()), dict(pairwise(trials.rerun))
    facts = (fact for problem in problems for fact in problem.facts)
    pruner = Pruner(
        read_learned(selector) if is_learned(selector) else selector,
        budget,
        trials.signature.get("verbalizer") or "plain",
        load_domain(flags["--domain"]) if "--domain" in flags else domain_of(facts),
        _layout([problem for problem in problems if is_recorded(problem)]),
    )
    model = certification.runs.model
    if any(problem.anchors not in ((), (ROOT,)) for problem in problems):
        if not any(chosen_otherwise(pruner, trials, model, chosen)):
            return pruner
        pruner = replace(pruner, needs_entities=True)
    other = next(chosen_otherwise(pruner, trials, model, chosen), None)
    if other is not None:
        raise InputError(
            f"Today {selector} keeps other facts than it did, as for problem {other}. Run the "
            "command that made these results again."
        )
    return pruner


def chosen_otherwise(pruner: Pruner, trials: Trials, model: str, run: Condition) -> Iterator[str]:
    """The problems of which `pruner` does not keep what the condition `run` showed."""
    table = trials.table
    rows = table[(table["model"] == model) & (table["condition"] == str(run))]
    for id_, slots in dict(zip(rows["problem"], rows["shown"], strict=True)).items():
        problem = trials.problems[id_]
        entities = problem.anchors if pruner.needs_entities else ()
        kept = pruner.keep(problem.question, problem.facts, entities)
        if Counter(kept) != Counter(trials.facts_shown(id_, str(run), slots)):
            yield id_


# Where a service finds the facts.


def is_recorded(problem: Problem) -> bool:
    """Whether its facts were cut out of a text that production wrote."""
    return problem.trace is not None and any(fact.form for fact in problem.facts)


def _layout(recorded: Sequence[Problem]) -> Layout | None:
    """The first by which every prompt is cut as it was for the search."""
    if not recorded:
        return None
    for layout in [*(own for own in _layouts(recorded) if own != BY_ITEMS), BY_ITEMS]:
        if not any(cut_otherwise(layout, recorded)):
            return layout
    raise InputError(
        "`prune_prompt` would cut these prompts otherwise than the search did. Give the search "
        "the messages alone, without a list of their facts."
    )


def _layouts(recorded: Sequence[Problem]) -> Iterator[Layout]:
    with suppress(InputError):
        yield Layout(tuple(dict.fromkeys(name for p in recorded for name in _finder(p))))
    yield Layout.recorded(recorded)


def _finder(problem: Problem) -> list[str]:
    texts = [turn.text for turn in _sent(problem, problem.facts)]
    return next(([n] for n in FINDERS if context_spans(texts, problem.question, [n])), [])


def cut_otherwise(layout: Layout, problems: Iterable[Problem]) -> Iterator[str]:
    """The ids of those in whose prompts `layout` finds other facts, or other text around them."""
    for problem in problems:
        items = _items(problem) if layout == BY_ITEMS else None
        try:
            parts, cutter = cut_prompt(
                problem.question, _sent(problem, problem.facts), layout, items
            )
        except (ValueError, TimeoutError):
            yield problem.id
            continue
        ours = [replace(fact, role="") for fact in problem.facts]
        theirs = [replace(fact, role="") for fact in cutter.facts]
        frames = [turn.text for turn in _sent(problem, problem.facts[::2])]
        if ours != theirs or filled(parts, theirs[::2], cutter.separators, "plain") != frames:
            yield problem.id


def _sent(problem: Problem, facts: Sequence[Fact]) -> list[Turn]:
    """The messages that a service has in hand, or the block if only that was recorded."""
    if problem.trace and problem.trace.user:
        return searched(turns(render("", problem, facts)))
    return [Turn("", _block(problem, facts))]


def _block(problem: Problem, facts: Sequence[Fact]) -> str:
    assert problem.trace
    return filled([problem.trace.context], facts, dict(problem.trace.separators), "plain")[0]


def _items(problem: Problem) -> Sequence[object]:
    if problem.trace and problem.trace.context:
        return [_block(problem, problem.facts)]
    return [replace(fact, form="") for fact in problem.facts]


def _code(pruner: Pruner, name: str) -> str:
    keywords = [f"budget={json.dumps(name)}"]
    if pruner.needs_entities:
        keywords.append("entities=entities")
    if not pruner.layout:
        return f"whichfacts.prune(question, items, {', '.join(keywords)})"
    if pruner.layout == BY_ITEMS:
        keywords.append("items=items")
    return f"whichfacts.prune_prompt(question, prompt, {', '.join(keywords)})"


# What was shown.


def certificate_of(certification: Certification, condition: Condition) -> Certificate:
    """What the trials show of one candidate, and under which circumstances."""
    trials, runs, search = certification.metric.trials, certification.runs, certification.search
    model, flags = trials.models.get(runs.model, ModelFacts()), dict(pairwise(trials.rerun))
    n, loss, bound = certification.measured_loss(condition)
    frames = Counter(_frame(problem, trials) for problem in trials.problems.values())
    template = None
    with suppress(InputError):  # the logs may be read somewhere else
        template = read_template(flags["--prompt"]) if "--prompt" in flags else None
    return Certificate(
        model=runs.model,
        served=sorted(set(runs.table["served_model"].dropna()) - {""}),
        date=model.last_run[:10],
        data=shareable(trials.origin).get("source", ""),
        data_digest=trials.signature.get("data", ""),
        n=n,
        metric=certification.metric.name,
        loss=round(loss or 0, 2),
        loss_bound=rounded_up(bound or 0),
        confidence=1 - search.alpha,
        max_loss=search.limit.max_loss,
        margin=search.limit.margin,
        context_tokens=round(certification.tokens(FULL), 1),
        token_saving=round(runs.saving(condition), 3),
        prompt=frames.most_common(1)[0][0],
        template=template if digest(template) == trials.signature.get("prompt") else None,
        decoding={k: v for k, v in model.decoding.items() if k in ("max_tokens", "temperature")},
        judge=flags.get("--judge"),
        encoder=trials.signature.get("encoder"),
    )


def _frame(problem: Problem, trials: Trials) -> str:
    """A digest of what a prompt says apart from its facts, its question, numbers and spaces."""
    template = "" if problem.trace and problem.trace.user else trials.signature.get("prompt")
    said = " ".join(turn.text for turn in searched(turns(render("", problem, ()))))
    return digest(template, re.findall(r"[^\s\d]+", said.replace(problem.question.strip(), "")))
