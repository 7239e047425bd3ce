"""What every command that asks a model does: check, enter its folder, and run tasks."""

import dataclasses
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePath
from typing import Any, cast

from inspect_ai import Task, TaskSource, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError, tell, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.files import file_digest
from whichfacts.core.trials import Notice, Trials
from whichfacts.experiments.extensions import load_scorers, load_solver
from whichfacts.experiments.solvers import answering
from whichfacts.experiments.task import Job, Setup, TaskOptions, build_task, of_a_folder
from whichfacts.metrics.catalogue import SCORER
from whichfacts.models.inspect_internals import init_dotenv, registry_unqualified_name, unroll
from whichfacts.models.journal import Journal, Tally, counting, tally
from whichfacts.models.judge import judging
from whichfacts.models.registry import ModelSpec, resolve
from whichfacts.models.requests import Decoding, why_unscored
from whichfacts.models.serving import Spent, Stopped, check_model, run_tasks
from whichfacts.models.spending import at_most
from whichfacts.report.explanations import EXPLANATIONS
from whichfacts.runs.folder import Folder, Resumption
from whichfacts.runs.log_file import MODEL_NAME, SOLVER_FILES
from whichfacts.runs.plan import Plan, Work, running_order
from whichfacts.runs.progress import progress_bar, status_line
from whichfacts.runs.read_logs import SUPERSEDED, Survey, combine, latest_search
from whichfacts.runs.report import RESULT_FILES


def model_spec(
    name: str, max_tokens: object = None, max_connections: object = None, timeout: object = None
) -> ModelSpec:
    """The settings of a model, with those that the user overrides."""
    if not isinstance(name, str):
        raise InputError(f"model must be a registry name or PROVIDER/NAME; got {name!r}.")
    init_dotenv()
    return resolve(name).configured(
        max_tokens=_number("--max-tokens", max_tokens),
        max_connections=_number("--max-connections", max_connections),
        attempt_timeout=_number("--timeout", timeout),
    )


def load_setup(
    data: str, options: TaskOptions, limit: object = None
) -> tuple[Setup, Sequence[Problem]]:
    """The setup, and its problems within `limit`. Notes on the loading go to standard error."""
    first = _number("--limit", limit)
    if "cache" in options:
        raise InputError("`cache` is for tasks. To ask again for every reply, choose a new `out`.")
    setup = Setup.load(data, cast(TaskOptions, {n: v for n, v in options.items() if v is not None}))
    tell(*(f"note: {note}" for note in setup.corpus.notes))
    return setup, setup.corpus.problems[:first]


def as_list(given: Any) -> list[Any]:
    """The values of a flag that can be repeated, from one value or several."""
    return list(given) if isinstance(given, list | tuple | set) else [given]


def _number(flag: str, value: object) -> int | None:
    return None if value is None else whole_number(flag, value)


TASKS_AT_ONCE = 32
_LONGEST_NAME = 100  # it goes into the log's file name
_INSTALLED = "site-packages"

_opened: ContextVar[set[str] | None] = ContextVar("whichfacts opened files", default=None)


def run_model(work: Work, plan: Plan, folder: Folder) -> None:
    """Run the jobs of one model."""
    spec, setup = work.spec, plan.setup
    skipped = dict(plan.for_model(work.decoding).skipped)
    make = task_maker(spec, setup, folder, {"skipped": skipped}, trusted=work.trusted)
    pads_batches = spec.provider == "hf"
    tasks = list(map(make, running_order(work.jobs, setup.template, pads_batches=pads_batches)))
    at_once = len(tasks) if spec.batched else 2 if pads_batches else TASKS_AT_ONCE
    run_in_folder(tasks, spec, folder, work.trials, "trials", at_once, setup.judge)


def task_maker(
    spec: ModelSpec, setup: Setup, folder: Folder, notes: Mapping[str, Any], *, trusted: bool
) -> Callable[[Job], Task]:
    """What makes a task of a job, whose log is named after its condition and holds `notes`."""
    record = {
        "family": spec.family,
        "size": spec.size,
        "scorers": setup.scorer_fingerprints,
        "server": Decoding.of_spec(spec).server,
        "servers": Journal(folder.journal_path).servers,
        **notes,
    }
    if setup.judge:
        record["judge_server"] = Decoding.of_spec(setup.judge).server
    solver_files = _SolverFiles(setup.solver, setup.solver_reads, folder) if setup.solver else None
    answer = answering(str(folder.journal_path), own=setup.solver, in_study=True, trusted=trusted)

    @solver
    def trial_and_reference() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if not solver_files:
                return await answer(state, generate)
            with opened_files() as opened:
                state = await answer(state, generate)
            state.store.set(SOLVER_FILES, solver_files.digests(opened))
            return state

        return solve

    return lambda job: build_task(
        job, setup, record, solver=trial_and_reference(), name=str(job.condition)[:_LONGEST_NAME]
    )


class _SolverFiles:
    """A solver's source, and the modules and files that it uses there or below the working folder.

    They shape its requests as its code does, and only watching it run tells which they are.
    """

    def __init__(self, own: Solver, read_on_loading: Iterable[str], folder: Folder) -> None:
        steps = filter(inspect.isfunction, unroll(own))
        sources = {step.__code__.co_filename for step in steps}
        self._homes = [Path.cwd(), *(Path(source).resolve().parent for source in sources)]
        self._journal = folder.journal_path.resolve()
        self._digest = cache(file_digest)
        self._at_the_start = self._of_the_user([*sources, *read_on_loading, *_module_files()])

    def digests(self, opened: set[str]) -> dict[str, str]:
        """Of those known at the start and the user's among `opened`, by their relative path."""
        paths = sorted(self._at_the_start | self._of_the_user(opened))
        return {os.path.relpath(path): self._digest(path) for path in paths}

    def _of_the_user(self, names: Iterable[str]) -> set[Path]:
        return set(filter(self._is_the_users, (Path(name).resolve() for name in names)))

    def _is_the_users(self, path: Path) -> bool:
        if path == self._journal or _INSTALLED in path.parts or not path.is_file():
            return False
        libraries = Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[1]
        if any(map(path.is_relative_to, libraries)):
            return False
        homes = (home for home in self._homes if home != home.parent and path.is_relative_to(home))
        return any(not path.relative_to(home).parts[0].startswith(".") for home in homes)


def _module_files() -> list[str]:
    """Importing one of these again opens nothing. The running script is nobody's import."""
    modules = [module for name, module in dict(sys.modules).items() if not name.endswith("main__")]
    files = (vars(module).get("__file__") for module in filter(inspect.ismodule, modules))
    return [file for file in files if file and _INSTALLED not in file]


@contextmanager
def opened_files() -> Iterator[set[str]]:
    """Gives a set that collects the absolute paths of the files that the block reads."""
    _watch_opened_files()
    opened: set[str] = set()
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)


@cache  # a hook cannot be removed, so there is only ever one
def _watch_opened_files() -> None:
    def note(event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or (opened := _opened.get()) is None:
            return
        path, _, flags = args
        if not isinstance(path, str | os.PathLike) or flags & (os.O_WRONLY | os.O_RDWR):
            return
        file = Path(os.fsdecode(path)).absolute()  # Inspect loads a solver in its own folder
        if file.parent.name == "__pycache__":  # an import reads that in place of the source
            file = file.parents[1] / f"{file.name.partition('.')[0]}.py"
        opened.add(str(file))

    sys.addaudithook(note)


def run_in_folder(
    tasks: list[Task],
    spec: ModelSpec,
    folder: Folder,
    total: int,
    unit: str,
    at_once: int = 1,
    judge: ModelSpec | None = None,
) -> list[EvalLog]:
    """Run `tasks` under a bar of `total` samples, which the user knows as `unit`."""
    with progress_bar(spec.name, total, unit) as advance:

        async def finished(state: TaskState) -> None:
            advance()

        tasks = [of_a_folder(folder.location, task_with(t, cleanup=finished)) for t in tasks]
        return run_logged(tasks, spec, folder, at_once, judge)


def run_logged(
    tasks: list[Task] | TaskSource,
    spec: ModelSpec,
    folder: Folder,
    at_once: int,
    judge: ModelSpec | None,
) -> list[EvalLog]:
    """Run `tasks`, `at_once` at a time, into logs that name the model as the user does."""
    metadata = {MODEL_NAME: spec.name}
    with judging(judge) as roles:
        return run_tasks(
            tasks, spec, folder.location, max_tasks=at_once, metadata=metadata, model_roles=roles
        )


def extended(setup: Setup, solver: Any, scorers: list[Any], judge: str | None = None) -> Setup:
    """`setup` with the user's solver, scorers and judge, and the flags that named them."""
    given = [
        ("--solver", solver),
        *(("--scorer", scorer) for scorer in scorers),
        ("--judge", judge),
    ]
    flags = [word for flag, spec in given if isinstance(spec, str) for word in (flag, spec)]
    loaded = load_scorers(scorers)
    if SCORER in loaded and not judge:
        raise InputError(f"The scorer {SCORER} needs a model to rate with. Add --judge MODEL.")
    own, opened = None, set[str]()
    if solver:
        with opened_files() as opened:
            own = load_solver(solver)
    return dataclasses.replace(
        setup,
        judge=model_spec(judge) if judge else None,
        solver=own,
        solver_reads=frozenset(opened),
        scorers=loaded,
        flags=(*setup.flags, *flags),
    )


def folder_for(
    out: str | Path | None, data: str, setup: Setup, *below: str, suffix: str = ""
) -> Folder:
    """`out`, or a folder named after the data. Each solver has its own: they are never pooled."""
    if out:
        return Folder(str(out))
    solver = registry_unqualified_name(setup.solver) if "solver" in setup.signature else ""
    return Folder.default("-".join(filter(None, [PurePath(data).stem, solver, suffix])), *below)


@contextmanager
def entered(
    folder: Folder,
    specs: Sequence[ModelSpec],
    setup: Setup,
    max_cost: object,
    *,
    dry_run: bool,
    afresh: bool = False,
) -> Iterator[Folder]:
    """Have `folder` to ourselves, and hold the models and the judge to `max_cost`.

    Gives the folder to work in. With `afresh` that is one without replies, and `folder` gets a copy
    of its report.
    """
    folder.refuse_if_holding(EXPLANATIONS, "explanations")
    folder.check_outputs(RESULT_FILES, setup.flags)
    with at_most(max_cost, [*specs, *filter(None, [setup.judge])]) as allowance:
        if dry_run:
            yield folder.afresh() if afresh else folder
            return
        with folder.locked(), counted(), status_line():
            working = folder.afresh() if afresh else folder
            if working == folder:
                yield folder
            else:
                tell(f"asking afresh, in {working.location}; the stored replies stay as they are")
                with working.locked():
                    yield working
                folder.copy_from(working, RESULT_FILES)
            if afresh and allowance and allowance.exhausted:
                tell(f"--check always starts anew. Go on without it: --out {working.location}")


@contextmanager
def counted() -> Iterator[None]:
    """End by saying how much of the results was asked for now, and how much was stored."""
    token = counting.set(Tally())
    try:
        yield
        tell(str(tally()))
    finally:
        counting.reset(token)


def check_no_search(found: Survey, specs: Sequence[ModelSpec], folder: Folder) -> None:
    """Refuse a study where a search's verdict would be reported in the place of its own."""
    for spec in specs:
        if latest_search(run for run in found.runs if run.model == spec.name):
            raise InputError(
                f"{folder.location} holds a budget search of {spec.name}. Choose another --out; "
                f"a copy of {folder.journal_path.name} there saves asking again."
            )


def check_displacement(
    resumption: Resumption, folder: Folder, *, replace: bool, dry_run: bool
) -> None:
    """Refuse to push sound results out of the folder unasked. A dry run only says so."""
    if replace or not resumption.displaced:
        return
    message = (
        f"{folder.location} holds {len(resumption.displaced)} logs of another setting "
        f"({min(resumption.displaced.values())}) that this command does not make again, so they "
        "would leave its results. Correct the setting, choose another --out, or add --replace."
    )
    if not dry_run:
        raise InputError(message)
    tell(message)


def check_ready(pending: Sequence[ModelSpec], setup: Setup) -> None:
    """Fail here, not after the first paid request, if the models that have work cannot do it."""
    for spec in pending:
        check_model(spec)
    if pending and setup.judge:
        check_model(setup.judge)
    if pending and setup.encoder:
        Encoder(setup.encoder).encode([])


def put_in_order(resumption: Resumption, folder: Folder, journal: Journal) -> None:
    """Mend the journal, and set replaced logs aside."""
    tally().used |= resumption.reused
    for model, server in resumption.servers.items():
        journal.put_server(model, server)
    for key, entry in resumption.corrections.items():
        journal.put(key, entry)
    folder.set_aside(resumption.replaced)
    for why, count in Counter(resumption.replaced.values()).items():
        undo = "; the earlier settings bring them back, with no request" * why.endswith("setting")
        tell(f"moved {count} logs ({why}) to {folder.location}/{SUPERSEDED}{undo}")


def trials_in(folder: Folder, spent: Spent | None) -> Trials:
    """All that the folder holds, with a notice if the money ran out first."""
    found = folder.survey()
    if spent and not any(run.rows for run in found.runs):
        raise spent
    trials = combine(found, folder.location)
    if not spent:
        return trials
    tell(str(spent))
    notice = Notice("max_cost", "The run stopped at its --max-cost; the same command goes on.")
    return dataclasses.replace(trials, notices=(notice, *trials.notices))


def check_scored(trials: Trials, specs: Sequence[ModelSpec], folder: Folder) -> None:
    """Fail for a model that gave nothing to score."""
    for spec in specs:
        rows = trials.table[trials.table["model"] == spec.name]
        if not (rows["status"] == "ok").any():
            cause = why_unscored(*rows.value_counts(["status", "truncated", "error"]).index[0])
            raise Stopped(spec, f"none of its replies can be scored, as {cause}", folder.location)
