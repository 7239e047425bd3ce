"""`explain` on a data set, into a folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, replace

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
from whichfacts.core.explanation import SIGNALS, Explanation, SignalName
from whichfacts.core.facts import Problem
from whichfacts.core.files import SUPERSEDED, read_bytes, write_atomic
from whichfacts.core.hashing import digest
from whichfacts.core.options import option, switch
from whichfacts.core.prompts import render
from whichfacts.core.text import count_tokens
from whichfacts.data.problems import problem_line
from whichfacts.experiments.task import Setup
from whichfacts.models.journal import RECORD
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding
from whichfacts.models.serving import Spent, Stopped
from whichfacts.report.explanations import EXPLANATIONS, PRUNED, write_explanations
from whichfacts.runs.explain_task import explain_task
from whichfacts.runs.folder import Folder
from whichfacts.runs.log_file import MODEL_NAME
from whichfacts.runs.plan import forecast, judge_forecast, reply_tokens
from whichfacts.runs.read_logs import list_logs
from whichfacts.runs.runner import (
    Runner,
    RunOptions,
    extended,
    folder_name,
    load_setup,
    with_reply_limit,
)

_OUTPUTS = (EXPLANATIONS, PRUNED, "report.html")
_LONGEST_TARGET = 40  # characters of it, in a folder's name
_SPENT = "--max-cost was reached first, and the same command goes on"


@dataclass(frozen=True, kw_only=True)
class ExplainOptions(RunOptions):
    """The flags of `whichfacts explain`."""

    model: str = option("MODEL", "a registry name or an Inspect model", MISSING, flags="--model -m")
    budget: int = option(
        "CALLS", f"the most calls for one problem (default: {DEFAULT_BUDGET})", DEFAULT_BUDGET
    )
    sentences: bool = switch("go on to the sentences of the kept passages, within --budget")
    signal: SignalName | None = option(
        "|".join(SIGNALS), "default: likelihood where the model has it, else text", choices=SIGNALS
    )
    target: str | None = option(
        "TEXT|gold|recorded",
        "explain this answer in place of the model's own, or what keeps the model from it",
    )


def run_explanations(options: ExplainOptions) -> tuple[list[Explanation], str] | None:
    """Explain each problem, reusing the calls that the folder holds. Also gives that folder.

    The folder's files keep its earlier explanations of other problems. A dry run gives None.

    Raises:
        InputError: Among others, the likelihood signal was demanded and the server has none.
        Stopped: The server is gone or refuses everything, or the disk is full.
    """
    (spec,) = options.specs()
    budget = whole_number("--budget", options.budget)
    if options.signal == "likelihood" and spec.provider not in PROVIDERS:
        raise no_likelihood(spec.model)
    setup, problems = load_setup(options)
    setup = extended(setup, options.judge)
    spec = with_reply_limit(spec, setup)
    target = checked_target(options.target, problems)
    name = f"explain-{folder_name(options, setup)}-{spec.name}"
    folder = options.folder(f"{name}-{target[:_LONGEST_TARGET]}" if target else name)
    _check_outputs(folder, setup)
    if options.dry_run:
        spec.warn()
        asked = [p for p in problems if not reason_to_skip(p, budget, wordings(p, target))]
        print(_forecast(spec, setup, asked, budget))
        return None
    runner = Runner(options, [spec], setup, folder)
    runner.check_ready([spec], encodes=False)

    task = explain_task(
        setup, problems, budget, options.signal, str(folder.journal_path), target, options.sentences
    )
    decoding = Decoding.of_spec(spec)
    subject = digest(decoding.identity, decoding.server, setup.template, setup.verbalizer, target)
    (task.metadata or {})[RECORD]["subject"] = subject
    with runner.entered():
        earlier, others = _stored(folder), _logs_of_others(folder, spec, subject)
        found = dict(_run(runner, task_with(task, name="explain"), spec))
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


def _check_outputs(folder: Folder, setup: Setup) -> None:
    folder.refuse_if_holding("trials.csv", "a study")
    folder.check_outputs(_OUTPUTS, setup.flags)
    if folder.holding([PRUNED]) and not folder.holding([EXPLANATIONS]):  # as `prune` prints it
        raise InputError(
            f"The results would overwrite {folder.location}/{PRUNED}, which `explain` did not "
            "write. Move it, or choose another --out."
        )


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
    lasting = {}
    for id_ in earlier.keys() & setup.problems.keys():
        problem, old = setup.problems[id_], earlier[id_]
        same_facts = [f.to_json() for f in problem.facts] == [f.fact.to_json() for f in old.facts]
        if same_facts and problem.question == old.question:
            lasting[id_] = old
    return lasting


def _write(folder: Folder, found: Mapping[str, Explanation], setup: Setup, spec: ModelSpec) -> None:
    problems = [problem for problem in setup.corpus.problems if problem.id in found]
    pruned = (replace(p, facts=tuple(p.facts[i] for i in found[p.id].kept)) for p in problems)
    lines = [problem_line(problem, setup.corpus.domain) for problem in pruned]
    write_explanations(folder.location, [found[p.id] for p in problems], setup.corpus, spec.name)
    write_atomic(f"{folder.location}/{PRUNED}", "".join(lines))


def _run(runner: Runner, task: Task, spec: ModelSpec) -> Mapping[str, Explanation]:
    """The explanations of all problems, or of those that were finished when the money ended."""
    try:
        (log,) = runner.run_with_bar([task], spec, len(task.dataset), "problems")
    except Spent as spent:
        logs = list_logs(runner.folder.location, depth=1)
        found = read_explanations(max(logs))  # a log's name starts with its time
        if not found:
            raise
        tell(str(spent))
        return found
    except Stopped as stop:
        refusal = no_likelihood(spec.model)
        raise refusal if str(refusal) in str(stop) else stop from None
    return read_explanations(log.location)


def _forecast(spec: ModelSpec, setup: Setup, problems: Sequence[Problem], budget: int) -> str:
    """Upper bounds, since the search decides each call from the replies before it."""
    prompts = (render(setup.template, p, p.facts, setup.verbalizer) for p in problems)
    requests, read = budget * len(problems), budget * sum(map(count_tokens, prompts))
    lines = (
        f"{spec.name}: at most {requests} requests for {len(problems)} problems, less those that "
        f"the folder holds; {forecast(spec, requests, read)}"
    )
    if setup.judge:
        replies, rulings = 2 * reply_tokens(spec), most_judge_calls(budget)
        texts = sum(count_tokens(" ".join([p.question, *p.answers])) + replies for p in problems)
        lines += "\n" + judge_forecast(setup.judge, rulings * len(problems), rulings * texts)
    return lines
