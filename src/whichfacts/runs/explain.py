"""`explain` on a data set, into a folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Unpack

from inspect_ai import Task, task_with
from inspect_ai.log import read_eval_log

from whichfacts.attribution.log_probs import PROVIDERS, no_likelihood
from whichfacts.attribution.procedure import (
    DEFAULT_BUDGET,
    most_judge_calls,
    reason_to_skip,
    unexplained,
)
from whichfacts.attribution.solver import read_explanations
from whichfacts.attribution.target import checked_target, wordings
from whichfacts.core.errors import InputError, tell, whole_number
from whichfacts.core.explanation import Explanation, SignalName
from whichfacts.core.facts import Problem
from whichfacts.core.files import read_bytes, write_atomic
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import render
from whichfacts.core.text import count_tokens
from whichfacts.data.load import DEFAULT_DATA
from whichfacts.data.problems import problem_line
from whichfacts.experiments.task import Setup, TaskOptions
from whichfacts.models.journal import RECORD
from whichfacts.models.judge import judge_forecast, judging
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding
from whichfacts.models.serving import Spent, Stopped, check_model
from whichfacts.models.spending import at_most
from whichfacts.report.explanations import EXPLANATIONS, PRUNED, write_explanations
from whichfacts.runs.explain_task import explain_task
from whichfacts.runs.folder import Folder
from whichfacts.runs.log_file import MODEL_NAME
from whichfacts.runs.read_logs import SUPERSEDED, list_logs
from whichfacts.runs.runner import counted, load_setup, model_spec, run_in_folder

_OUTPUTS = (EXPLANATIONS, PRUNED, "report.html")
_LONGEST_TARGET = 40  # characters of it, in a folder's name
_SPENT = "--max-cost was reached first, and the same command goes on"


def run_explanations(
    *,
    model: str,
    data: str = DEFAULT_DATA,
    out: str | None = None,
    budget: int = DEFAULT_BUDGET,
    signal: SignalName | None = None,
    target: str | None = None,
    judge: str | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
    limit: int | None = None,
    max_tokens: int | None = None,
    max_connections: int | None = None,
    timeout: int | None = None,
    **options: Unpack[TaskOptions],
) -> tuple[list[Explanation], str] | None:
    """Explain each problem, reusing the calls that the folder holds. Also gives that folder.

    The folder's files keep its earlier explanations of other problems.

    With `dry_run`, print the most that would be sent, and give None.

    Raises:
        InputError: Among others, the likelihood signal was demanded and the server has none.
        Stopped: The server is gone or refuses everything, or the disk is full.
    """
    spec = model_spec(model, max_tokens, max_connections, timeout)
    judge_spec = model_spec(judge) if judge else None
    specs = [spec, *filter(None, [judge_spec])]
    budget = whole_number("--budget", budget)
    if signal == "likelihood" and spec.provider not in PROVIDERS:
        raise no_likelihood(spec.model)
    setup, problems = load_setup(data, options, limit)
    target = checked_target(target, problems)
    name = f"explain-{PurePath(data).stem}-{spec.name}"
    name += f"-{target[:_LONGEST_TARGET]}" if target else ""
    folder = Folder(out) if out else Folder.default(name)
    folder.refuse_if_holding("trials.csv", "a study")
    folder.check_outputs(_OUTPUTS, setup.flags)
    if folder.holding([PRUNED]) and not folder.holding([EXPLANATIONS]):  # as `prune` prints it
        raise InputError(
            f"The results would overwrite {folder.location}/{PRUNED}, which `explain` did not "
            "write. Move it, or choose another --out."
        )
    if dry_run:
        asked = [p for p in problems if not reason_to_skip(p, budget, wordings(p, target))]
        print(*_forecast(spec, judge_spec, setup, asked, budget), sep="\n")
        return None
    for checked in specs:
        check_model(checked)

    built = explain_task(setup, problems, budget, signal, str(folder.journal_path), target)
    decoding = Decoding.of_spec(spec)
    subject = digest(decoding.identity, decoding.server, setup.template, setup.verbalizer, target)
    (built.metadata or {})[RECORD]["subject"] = subject
    with at_most(max_cost, specs), folder.locked(), counted():
        earlier, others = _stored(folder), _logs_of_others(folder, spec, subject)
        found = dict(_run(built, spec, judge_spec, folder))
        lasting = {} if others else _still_of(setup, earlier)
        if others or earlier.keys() - lasting.keys() - found.keys():
            folder.set_aside([*others, *folder.holding(_OUTPUTS)])
            tell(f"moved explanations of other settings or data to {folder.location}/{SUPERSEDED}")
        unfinished = {
            p.id: unexplained(p, _SPENT, setup.verbalizer) for p in problems if p.id not in found
        }
        found = unfinished | lasting | found
        _write(folder, found, setup, spec)
    return [found[problem.id] for problem in problems], folder.location


def _stored(folder: Folder) -> dict[str, Explanation]:
    """The explanations that an earlier run wrote, by the id of their problem."""
    explanations: list[Explanation] = []
    for path in folder.holding([EXPLANATIONS]):
        try:
            records = [*map(json.loads, read_bytes(path).strip().splitlines())]
        except ValueError:
            raise InputError(f"{path} is damaged. Move it away, and run again.") from None
        explanations += map(Explanation.from_json, records)
    return {explanation.id: explanation for explanation in explanations}


def _logs_of_others(folder: Folder, spec: ModelSpec, subject: str) -> list[str]:
    """Those that explain another model, prompt or target. One page cannot show both."""
    others = []
    for path in list_logs(folder.location, depth=1):
        try:
            noted = read_eval_log(path, header_only=True).eval.metadata or {}
            same = noted[RECORD].get("subject", subject) == subject
            if not (same and noted[MODEL_NAME] == spec.name) and read_explanations(path):
                others.append(path)
        except Exception:  # another task's log, or a damaged one, which can fail in any layer
            continue
    return others


def _still_of(setup: Setup, earlier: Mapping[str, Explanation]) -> dict[str, Explanation]:
    """Those of `earlier` whose problem is in the data, unchanged."""
    return {
        id_: old
        for id_, old in earlier.items()
        if (problem := setup.problems.get(id_)) and problem.question == old.question
        if [fact.to_json() for fact in problem.facts] == [one.fact.to_json() for one in old.facts]
    }


def _write(folder: Folder, found: Mapping[str, Explanation], setup: Setup, spec: ModelSpec) -> None:
    problems = [problem for problem in setup.corpus.problems if problem.id in found]
    pruned = (replace(p, facts=tuple(p.facts[i] for i in found[p.id].kept)) for p in problems)
    lines = [problem_line(problem, setup.corpus.domain) for problem in pruned]
    write_explanations(folder.location, [found[p.id] for p in problems], setup.corpus, spec.name)
    write_atomic(f"{folder.location}/{PRUNED}", "".join(lines))


def _run(
    task: Task, spec: ModelSpec, judge: ModelSpec | None, folder: Folder
) -> Mapping[str, Explanation]:
    """The explanations of all problems, or of those that were finished when the money ended."""
    try:
        with judging(judge) as roles:
            tasks = [task_with(task, name="explain", model_roles={**(roles or {})})]
            (log,) = run_in_folder(tasks, spec, folder, len(task.dataset), "problems")
    except Spent as spent:
        newest = max(list_logs(folder.location, depth=1))  # a log's name starts with its time
        if not (found := read_explanations(newest)):
            raise
        tell(str(spent))
        return found
    except Stopped as stop:
        refusal = no_likelihood(spec.model)
        raise refusal if str(refusal) in str(stop) else stop from None
    return read_explanations(log.location)


def _forecast(
    spec: ModelSpec, judge: ModelSpec | None, setup: Setup, problems: Sequence[Problem], budget: int
) -> list[str]:
    """Upper bounds, since the search decides each call from the replies before it."""
    spec.warn()
    prompts = (render(setup.template, p, p.facts, setup.verbalizer) for p in problems)
    reply = int(Decoding.of_spec(spec).config["max_tokens"])
    requests = budget * len(problems)
    read, written = budget * sum(map(count_tokens, prompts)), requests * reply
    cost = f", at most ${spec.cost(read, written):.2f}" if spec.price else ""
    line = (
        f"{spec.name}: at most {requests} requests for {len(problems)} problems, less those that "
        f"the folder holds; at most {read} input tokens and {written} output tokens{cost}"
    )
    if not judge:
        return [line]
    texts = sum(count_tokens(" ".join([p.question, *p.answers])) + 2 * reply for p in problems)
    rulings = most_judge_calls(budget)
    return [line, judge_forecast(judge, rulings * len(problems), rulings * texts)]
