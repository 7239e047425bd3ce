"""`explain` on a data set, into a folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Unpack

from inspect_ai import task_with

from whichfacts.api.explain_task import explain_task
from whichfacts.api.inputs import load_setup, model_spec
from whichfacts.attribution.log_probs import PROVIDERS, no_likelihood
from whichfacts.attribution.procedure import DEFAULT_BUDGET, hindrance
from whichfacts.attribution.targets import checked_target, wordings
from whichfacts.attribution.task import read_explanations
from whichfacts.core.context import Request
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.explanation import Explanation, SignalName
from whichfacts.core.facts import Problem
from whichfacts.core.files import write_atomic
from whichfacts.core.prompts import render
from whichfacts.data.pruned import problem_line
from whichfacts.experiments.harness import DEFAULT_DATA, Options
from whichfacts.experiments.harness.setup import Setup
from whichfacts.report.explanation_files import PRUNED, write_explanations
from whichfacts.study.folder import Folder
from whichfacts.study.plan import Work
from whichfacts.study.running import run_in_folder
from whichfacts.subjects.decoding import Decoding
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.serving import Stopped, check_model


def run_explanations(
    *,
    model: str,
    data: str = DEFAULT_DATA,
    out: str | None = None,
    budget: int = DEFAULT_BUDGET,
    signal: SignalName | None = None,
    target: str | None = None,
    dry_run: bool = False,
    limit: int | None = None,
    max_tokens: int | None = None,
    max_connections: int | None = None,
    timeout: int | None = None,
    **options: Unpack[Options],
) -> tuple[list[Explanation], str] | None:
    """Explain each problem, reusing the calls that the folder holds. Also gives that folder.

    With `dry_run`, print the most that would be sent, and give None.

    Raises:
        InputError: Among others, the likelihood signal was demanded and the server has none.
        Stopped: The server is gone or refuses everything, or the disk is full.
    """
    spec = model_spec(model, max_tokens, max_connections, timeout)
    budget = whole_number("--budget", budget)
    refusal = no_likelihood(spec.model)
    if signal == "likelihood" and spec.provider not in PROVIDERS:
        raise refusal
    setup, problems = load_setup(data, options, limit)
    target = checked_target(target, problems)
    name = "-".join(["explain", PurePath(data).stem, spec.name, *([target[:40]] if target else [])])
    folder = Folder(out) if out else Folder.default(name)
    folder.refuse_if_holding("trials.csv", "a study")
    if Path(data).resolve() == Path(folder.location, PRUNED).resolve():
        raise InputError(f"The results would overwrite {data}. Choose another --out.")
    if dry_run:
        spec.warn()
        asked = [p for p in problems if not hindrance(p, budget, wordings(p, target))]
        print(_forecast(spec, setup, asked, budget))
        return None
    check_model(spec)

    built = explain_task(setup, problems, budget, signal, str(folder.journal_path), target)
    with folder.locked():
        try:
            tasks = [task_with(built, name="explain")]
            (log,) = run_in_folder(tasks, spec, folder, len(problems), "problems")
        except Stopped as stop:
            raise refusal if str(refusal) in str(stop) else stop from None
        found = read_explanations(log)
        pruned = (replace(p, facts=tuple(p.facts[i] for i in found[p.id].kept)) for p in problems)
        lines = (problem_line(problem, setup.corpus.domain) for problem in pruned)
        write_atomic(f"{folder.location}/{PRUNED}", "".join(lines))
        explanations = [found[problem.id] for problem in problems]
        write_explanations(folder.location, explanations, setup.corpus, spec.name)
    return explanations, folder.location


def _forecast(spec: ModelSpec, setup: Setup, problems: Sequence[Problem], budget: int) -> str:
    """An upper bound, since the search decides each call from the replies before it."""
    prompts = (render(setup.template, p.question, p.facts, setup.verbalizer) for p in problems)
    requests = tuple(Request(prompt, 1, None) for prompt in prompts) * budget
    most = Work(spec, Decoding.of_spec(spec), (), requests)
    cost = "" if most.cost is None else f", at most ${most.cost:.2f}"
    return (
        f"{spec.name}: at most {len(requests)} requests for {len(problems)} problems, less those "
        f"that the folder holds; at most {most.input_tokens} input tokens and "
        f"{most.output_tokens} output tokens{cost}"
    )
