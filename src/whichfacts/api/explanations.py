"""`explain` on a data set: its Inspect task, and a run of it into a folder."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Unpack

from inspect_ai import Task, task, task_with
from inspect_ai.dataset import MemoryDataset, Sample

from whichfacts.api.inputs import load_setup, model_spec
from whichfacts.attribution.log_probs import PROVIDERS, no_likelihood
from whichfacts.attribution.procedure import DEFAULT_BUDGET
from whichfacts.attribution.task import read_explanations, search_facts, subgraph
from whichfacts.core.errors import InputError, unknown, whole_number
from whichfacts.core.explanation import FORMAT, SIGNALS, Explanation, SignalName
from whichfacts.core.facts import Problem
from whichfacts.core.files import write_atomic
from whichfacts.core.hashing import digest
from whichfacts.data.pruned import problem_line
from whichfacts.experiments.harness import DEFAULT_DATA, Options, explains_bad_input
from whichfacts.experiments.harness.setup import Setup
from whichfacts.report.explanation_files import PRUNED, write_explanations
from whichfacts.study.folder import Folder
from whichfacts.study.running import run_in_folder
from whichfacts.subjects.journal import RECORD
from whichfacts.subjects.serving import Stopped, check_model

logger = logging.getLogger(__name__)


@task
@explains_bad_input
def explain(
    *,
    budget: int = DEFAULT_BUDGET,
    signal: SignalName | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """A verdict for every fact, and the smallest graph found that keeps the answer."""
    budget = whole_number("budget", budget)
    if signal is not None and signal not in SIGNALS:
        raise unknown("signal", signal, SIGNALS)
    setup = Setup.load(data, options)
    for note in setup.corpus.notes:
        logger.warning(note)
    return explain_task(setup, setup.corpus.problems, budget, signal, options.get("cache", True))


def explain_task(
    setup: Setup,
    problems: Sequence[Problem],
    budget: int,
    signal: SignalName | None,
    cache: str | bool,
) -> Task:
    """The task that explains `problems`. Without a `signal`, it is the best that the model has."""
    samples = [
        Sample(problem.question, id=problem.id, metadata={"problem": problem.to_json()})
        for problem in problems
    ]
    record = {
        "experiment": "explain",
        "origin": dict(setup.corpus.origin),
        "whichfacts_version": version("whichfacts"),
    }
    return Task(
        dataset=MemoryDataset(samples, name=setup.corpus.origin.get("source")),
        solver=search_facts(setup.template, setup.verbalizer, budget, signal, cache),
        scorer=subgraph(),
        version=digest(FORMAT, setup.signature, [p.id for p in problems], budget, signal),
        metadata={RECORD: record},
    )


def run_explanations(
    *,
    model: str,
    data: str = DEFAULT_DATA,
    out: str | None = None,
    budget: int = DEFAULT_BUDGET,
    signal: SignalName | None = None,
    limit: int | None = None,
    max_tokens: int | None = None,
    max_connections: int | None = None,
    timeout: int | None = None,
    **options: Unpack[Options],
) -> tuple[list[Explanation], str]:
    """Explain each problem, reusing the calls that the folder holds. Also gives that folder.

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
    folder = Folder(out) if out else Folder.default(f"explain-{PurePath(data).stem}-{spec.name}")
    folder.refuse_if_holding("trials.csv", "a study")
    if Path(data).resolve() == Path(folder.location, PRUNED).resolve():
        raise InputError(f"The results would overwrite {data}. Choose another --out.")
    check_model(spec)

    built = explain_task(setup, problems, budget, signal, str(folder.journal_path))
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
